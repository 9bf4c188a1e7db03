"""A plan as text or as a graph."""

from __future__ import annotations

import difflib
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from moorage.base.notices import Notice
from moorage.base.units import image_tag, version_numbers
from moorage.blueprint import Hazard
from moorage.cli import hints
from moorage.cli.terminal import Line, sentence, wrapped
from moorage.components import component
from moorage.results import Change, FieldChange, InstallationPlan, Plan, unique_spelling

_MARKS = {
    "create": ("+", "green"),
    "update": ("~", "yellow"),
    "replace": ("!", "red"),
    "delete": ("-", "red"),
    "run": (">", "cyan"),
}
_SHORT = 72
_ALIKE = 4
HIDDEN_CHANGE = "a hidden value changes"


def notices(plan: Plan) -> list[Notice]:
    return [*plan.notices, *(notice for item in plan.installations for notice in item.notices)]


def allow_flag(plan: Plan, item: InstallationPlan, hazard: Hazard) -> str:
    """In the shortest form that names one installation of the run."""
    everyones = [other.identity.spellings(other.scope) for other in plan.installations]
    name = unique_spelling(item.identity.spellings(item.scope), everyones)
    return f"--allow {name}:{hazard.name}"


def counted(changes: Iterable[Change]) -> str:
    counts: Counter[str] = Counter(change.action for change in changes)
    return ", ".join(f"{counts[action]} to {action}" for action in _MARKS if counts[action])


def summary(plan: Plan) -> str:
    if plan.mode == "hazards-only":
        refused = sum(len(item.refused) for item in plan.installations)
        allowed = sum(len(item.allowed) for item in plan.installations)
        counts = f"{refused} refused, {allowed} allowed"
        return f"Hazards: {counts}." if refused or allowed else "No hazards."
    counts = counted(change for item in plan.installations for change in item.pending)
    return f"Plan: {counts}." if counts else "No changes."


def title(item: InstallationPlan) -> str:
    return f"{item.identity} in {item.identity.namespace}"


def text(plan: Plan) -> Iterator[Line]:
    for target in dict.fromkeys(item.target for item in plan.installations):
        yield f"Target: {target}", "bold"
        for item in (item for item in plan.installations if item.target == target):
            is_same = not item.pending and plan.mode != "hazards-only"
            yield ""
            yield title(item) + (": no changes" if is_same else ""), "bold"
            yield from details(item)
        yield ""
    yield summary(plan), "bold"
    changes = [change for item in plan.installations for change in item.pending]
    if any(change.action == "create" and change.unchecked for change in changes):
        yield "Unchecked: the server cannot try it yet, and will just before it is made.", "dim"


def details(item: InstallationPlan) -> Iterator[Line]:
    for group in _alike_together(item.pending):
        yield from _changes(group, item.identity.namespace)
    for ref in item.kept:
        yield f"  = {ref} is kept", "dim"
    if item.restarts:
        names = ", ".join(f"{ref.kind} {ref.name}" for ref in item.restarts)
        yield wrapped(f"Restarts the pods of {names}.", "  ", "    "), "yellow"
    elif item.context and any(change.action == "update" for change in item.pending):
        yield "  Restarts no pod.", "dim"
    for hazard in item.allowed:
        yield wrapped(f"allowed hazard {hazard.name}: {hazard.loss}", "  ", "    "), "yellow"


def _alike_together(changes: Sequence[Change]) -> Iterator[list[Change]]:
    """A chart's next version changes the same labels on dozens of objects. Those are told once."""

    def likeness(change: Change) -> str:
        return repr((change.action, change.release, change.fields, list(_notes(change))))

    groups: dict[str, list[Change]] = {}
    for change in (change for change in changes if change.fields):
        groups.setdefault(likeness(change), []).append(change)
    for change in changes:
        group = groups.get(likeness(change), [])
        if len(group) < _ALIKE:
            yield [change]
        elif change is group[0]:
            yield group


def _changes(alike: list[Change], namespace: str) -> Iterator[Line]:
    first = alike[0]
    mark, style = _MARKS[first.action]
    indent, notes = "    " if first.release else "  ", "; ".join(_notes(first))
    for ref in (change.ref for change in alike):
        name = f"{ref.kind} {ref.name}" if ref.namespace in ("", namespace) else str(ref)
        yield f"{indent}{mark} {name}" + (f" ({notes})" if notes else ""), style
    if len(alike) > 1:
        yield f"{indent}    each of these {len(alike)}:", "dim"
    for field in first.fields:
        if (first.ref.kind, field.path) == ("CustomResourceDefinition", "schema"):
            yield f"{indent}    schema: {field.after}"  # a summary, with no old and new value
        else:
            yield from _field(field, indent + "    ")


def _notes(change: Change) -> Iterator[str]:
    is_new = change.action == "create"
    if change.action == "replace":
        yield "deleted, then made again"
    if change.drift:
        yield "drift: deleted" if is_new else "drift"
    if change.unchecked:
        yield "unchecked" if is_new else change.unchecked


def _value(value: Any) -> str:
    if value is None:
        return "(none)"
    is_plain = isinstance(value, str) and re.fullmatch(r"\(hidden.*\)|[-\w./:@=]+", value)
    return value if is_plain else json.dumps(value, ensure_ascii=False)


def _old_and_new(field: FieldChange) -> str:
    """Two sides never read the same."""
    old, new = _value(field.before), _value(field.after)
    if field.before == field.after:
        return HIDDEN_CHANGE
    if old == new:  # the same characters, as text and as a number
        old, new = json.dumps(field.before), json.dumps(field.after)
    return f"{old} -> {new}"


def _field(field: FieldChange, indent: str) -> Iterator[Line]:
    sides = (field.before, field.after)
    is_text = any(isinstance(side, str) and "\n" in side for side in sides)
    short = _old_and_new(field)
    if not is_text and len(indent + field.path + short) <= _SHORT + 6:
        yield f"{indent}{field.path}: {short}"
        return
    yield wrapped(f"{field.path}:", indent, indent + "    ")
    old, new = map(_lines, sides)
    lines = list(difflib.unified_diff(old, new, n=2, lineterm=""))[3:]
    if not lines and is_text and all(isinstance(side, str) for side in sides):
        short = short if field.before == field.after else "only its line endings change"
    if not lines or (not is_text and len(short) <= _SHORT):
        yield f"{indent}  {short}"
        return
    for line in lines:
        style = {"+": "green", "-": "red"}.get(line[0], "dim")
        text = "..." if line.startswith("@@") else f"{line[0]} {line[1:]}"
        yield wrapped(text, indent + "  ", indent + " " * 6), style


def _lines(value: Any) -> list[str]:
    from moorage.charts.documents import dump_yaml

    if isinstance(value, dict | list):
        return dump_yaml([value]).splitlines()
    return [] if value is None else str(value).splitlines()


def refused(
    plan: Plan, kubeconfig: str | None = None, sandbox: bool = False, files: str = "PATH"
) -> Iterator[Line]:
    for item in plan.installations:
        for hazard in item.refused:
            yield ""
            yield f"Refused: {item.identity}: {hazard.name}", "red"
            yield wrapped(sentence(hazard.loss), "  ")
            if hazard.advice:
                advice = hazard.advice.replace("moorage upgrade PATH", f"moorage upgrade {files}")
                advice = hints.for_cluster(advice, item.context, kubeconfig, sandbox)
                yield wrapped(advice if "\n" in advice else f"{advice}.", "  ")
            override = f"To do it anyway: {allow_flag(plan, item, hazard)}"
            yield f"  {override if hazard.overridable else 'No flag overrides this.'}"


def _raises_a_version(change: Change) -> bool:
    for field in change.fields:
        old, new = str(field.before), str(field.after)
        if field.path.endswith(".image"):
            old, new = image_tag(old), image_tag(new)
        elif (change.ref.kind, field.path) != ("HelmRelease", "chart version"):
            continue
        if () < version_numbers(old) < version_numbers(new):
            return True
    return False


def upgrade_hint(plan: Plan, kubeconfig: str | None, sandbox: bool, files: str) -> Iterator[Line]:
    """A newer version cannot always be undone, and `apply` takes no care over it."""
    for item in plan.installations if plan.mode == "live" and not plan.is_refused else ():
        if any(map(_raises_a_version, item.pending)) and component.get(item.identity.kind).upgrader:
            advice = (
                f"This raises a version of {item.identity}. `apply` does that in one go, with no "
                "backup before it and no checks after. To have those:\n"
                f"  moorage upgrade {files}"
            )
            yield (
                wrapped(hints.for_cluster(advice, item.context, kubeconfig, sandbox), "", ""),
                "yellow",
            )
            return


def graph(plan: Plan) -> Iterator[str]:
    """Mermaid. An arrow leads from an installation to one that needs it."""
    yield "flowchart LR"
    for index, item in enumerate(plan.installations):
        idle = "not refused" if plan.mode == "hazards-only" else "no changes"
        busy = f"{len(item.pending)} to change"
        state = "refused" if item.refused else busy if item.pending else idle
        yield f'  n{index}["{item.identity.name}<br/>{item.identity.kind}<br/>{state}"]'
    for index, item in enumerate(plan.installations):
        for number, other in enumerate(plan.installations):
            if other.identity in item.after:
                yield f"  n{number} --> n{index}"
