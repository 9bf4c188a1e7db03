"""Outputs, results, statuses and listings as text."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence

from moorage.blueprint import Output
from moorage.cli import folding
from moorage.cli.terminal import Line, table, wrapped
from moorage.cli.views import backup_view
from moorage.components import component
from moorage.results import MOORAGE, Installation, ResourceStatus, Result

_STYLES = {
    "ready": "green",
    "waiting": "yellow",
    "failed": "red",
    "missing": "red",
    "unchecked": "dim",
}
_PROBLEMS_SHOWN = 5


def output_text(value: Output) -> str:
    if isinstance(value, list):
        return ", ".join(value)
    return value if isinstance(value, str) else json.dumps(value)


def outputs(values: Mapping[str, Output]) -> Iterator[Line]:
    for key, value in values.items():
        if text := output_text(value):
            # A value that is itself a line of YAML, ready to paste, needs no second key.
            is_yaml = text.startswith(f"{key.replace('_', '-')}: ")
            yield folding.verbatim(f"  {text}") if is_yaml else _output(key, text)


def _output(key: str, text: str) -> str:
    """A long value goes under its key, in a form that can be copied."""
    line = f"  {key}: {text}"

    def folded(width: int) -> list[str]:
        if len(line) <= width or "\n" in text:
            return line.split("\n")
        if key.endswith("_command"):
            return [f"  {key}:", *folding.fold_command(f"    {text}", width)]
        return folding.fold_prose(line, width, "    ", splits_fields=False)

    return folding.Shaped(line, folded)


def result(outcome: Result, *, with_aliases: bool = True) -> Iterator[Line]:
    for item in outcome.installations:
        aliases = () if with_aliases else component.get(item.identity.kind).planton.outputs
        yield ""
        yield f"{item.identity}: {item.state}", "red" if item.error else "bold"
        yield from outputs({key: item.outputs[key] for key in item.outputs if key not in aliases})
        yield from (f"  kept {ref}" for ref in item.kept)


def _state(item: Installation) -> str:
    if item.state == "kept":
        return "destroyed, data kept"
    if item.state == "applied" and item.manager != MOORAGE:
        return f"managed by {item.manager}"
    return f"{item.state} (unfinished)" if item.state in ("applying", "destroying") else item.state


def listing(items: Sequence[Installation]) -> list[str]:
    rows = [(str(i.identity), i.identity.namespace, _state(i), i.applied_at[:10]) for i in items]
    return table([("INSTALLATION", "NAMESPACE", "STATE", "APPLIED"), *rows])


def status(item: Installation) -> Iterator[Line]:
    yield f"{item.identity} in {item.identity.namespace}: {_state(item)}", "bold"
    if item.applied_at:
        yield f"  last applied {item.applied_at} by {item.applied_by}"
    yield from _under_way(item)
    for resource in sorted(item.resources, key=lambda one: one.is_healthy):
        yield from _resource(resource)
    for title, rows in item.tables.items():
        yield from ("", (f"  {title}", "bold"))
        cells = [[str(value) for value in row.values()] for row in rows]
        yield from table([[key.upper() for key in rows[0]], *cells], "  ") if rows else ["  none"]


def _under_way(item: Installation) -> Iterator[Line]:
    if item.operation:
        stopped = ", where it has stopped" * item.operation_has_stopped
        yield f"  {item.operation_name} at {item.operation}{stopped}", "yellow"
    yield from backup_view.ages(item.backups)


def _resource(resource: ResourceStatus) -> Iterator[Line]:
    text = f"{resource.state:<9} {resource.ref.kind} {resource.ref.name}: {resource.reason}"
    yield wrapped(text.removesuffix(": "), "  ", " " * 12), _STYLES[resource.state]
    yield from ((f"{' ' * 12}| {line}", "dim") for line in resource.log)
    for field in resource.drift:
        live, wanted = json.dumps(field.before), json.dumps(field.after)
        how = "differs in a hidden value" if live == wanted else f"is {live}, not {wanted}"
        drift = f"drift: {field.path} {how}"
        yield wrapped(drift, " " * 12, " " * 14), "yellow"


def overview(items: Sequence[Installation], for_cluster: Callable[[str], str]) -> Iterator[Line]:
    """What needs attention in full, and the rest in a line each."""
    quiet = []
    for item in items:
        notable = [
            resource for resource in item.resources if not resource.is_healthy or resource.drift
        ]
        if not (item.is_in_trouble or item.operation or notable or _late_task(item)):
            quiet.append(item)
            continue
        is_unhealthy = item.is_in_trouble and item.state == "applied"
        state = f"unhealthy{_by_whom(item)}" if is_unhealthy else _state(item)
        style = "red" if item.is_in_trouble else "yellow"
        yield f"{item.identity} in {item.identity.namespace}: {state}", style
        yield from _under_way(item)
        yield from (
            wrapped(str(notice), "  ") for notice in item.notices if notice.level == "error"
        )
        yield from (line for one in notable[:_PROBLEMS_SHOWN] for line in _resource(one))
        if more := notable[_PROBLEMS_SHOWN:]:
            yield f"  and {len(more)} more that need attention"
        remarked = [warning for warning in _with_warnings(item) if warning not in notable]
        yield from (line for one in remarked for line in _resource(one))
        if rest := len(item.resources) - len(notable) - len(remarked):
            yield f"  {rest} other resources are fine", "dim"
        advice, command = _next_step(item, notable)
        yield from (f"  Next: {advice}", for_cluster(f"    {command}"), "")
    rows = [
        (str(item.identity), item.identity.namespace, _in_short(item), item.newer_version)
        for item in quiet
    ]
    yield from table([("INSTALLATION", "NAMESPACE", "STATE", "UPGRADE TO"), *rows]) if rows else ()
    for item in filter(_with_warnings, quiet):
        yield from ("", (f"{item.identity} in {item.identity.namespace} warns:", "yellow"))
        yield from (line for warning in _with_warnings(item) for line in _resource(warning))


def _with_warnings(item: Installation) -> list[ResourceStatus]:
    """Those that serve, and have something to say. A release always names its revision."""
    ready = (resource for resource in item.resources if resource.state == "ready")
    return [one for one in ready if one.reason and one.ref.kind != "HelmRelease"]


def _in_short(item: Installation) -> str:
    counts = Counter(resource.state for resource in item.resources)
    states = ", ".join(f"{count} {state}" for state, count in counts.items()) or _state(item)
    return ", ".join([states, *map(backup_view.age, item.backups)]) + _by_whom(item)


def _by_whom(item: Installation) -> str:
    return "" if item.manager == MOORAGE or not item.resources else f", managed by {item.manager}"


def _late_task(item: Installation) -> str:
    return next((backup.task for backup in item.backups if backup.is_overdue or backup.failure), "")


def _next_step(item: Installation, notable: Sequence[ResourceStatus]) -> tuple[str, str]:
    name = f"{item.identity} -n {item.identity.namespace}"
    if verb := item.operation_name:
        is_command = verb in ("upgrade", "rollback", "restore")
        command = f"moorage {verb} PATH" if is_command else f"moorage operate PATH {verb} ..."
        return "unless it is still running, go on with its files", command
    if item.state == "destroying":
        return "finish the destroy", f"moorage destroy {name}"
    if item.state == "applying":
        return "apply its mended files, or go back", f"moorage rollback {name}"
    if item.state != "applied":
        return "see what its files would do", "moorage plan PATH"
    if not notable and (task := _late_task(item)):
        command = "create" if task == "backup" else task
        return f"run a {task} now, and see how it ends", f"moorage backup {command} {name}"
    troubled = next((one.ref for one in notable if one.state != "missing" and not one.drift), None)
    if troubled is None and item.manager != MOORAGE:
        return "check it against its files", "moorage status PATH"
    if troubled is None or troubled.kind == "HelmRelease":
        return "repair it from its files", "moorage apply PATH"
    where = f" -n {troubled.namespace}" if troubled.namespace else ""
    return "look closer", f"kubectl describe {troubled.kind.lower()} {troubled.name}{where}"
