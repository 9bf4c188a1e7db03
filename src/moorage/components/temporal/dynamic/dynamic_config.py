"""The settings that the servers read while they run."""

from __future__ import annotations

import difflib
from collections.abc import Iterable, Iterator
from typing import Any

from moorage.base.notices import Notice, error, warning
from moorage.base.objects import Json, dig
from moorage.components.temporal import layout
from moorage.components.temporal.dynamic import known_settings
from moorage.components.temporal.dynamic.known_settings import Setting
from moorage.components.temporal.layout import Temporal
from moorage.components.temporal.spec import DynamicConfig

_MIB = 2**20
_GRPC_MESSAGE_LIMIT = 4 * _MIB
_FATAL = "so no server would survive its next restart"
# The server's own warn and error limits.
_DEFAULTS = {
    "historySize": (10 * _MIB, 50 * _MIB),
    "historyCount": (10240, 51200),
    "blobSize": (_MIB // 2, 2 * _MIB),
}


def _limits(config: DynamicConfig) -> dict[str, int]:
    given = config.as_written()
    limits: dict[str, int] = {}
    for name, (usual_warn, _) in _DEFAULTS.items():
        warn, most = given.get(f"{name}LimitWarn"), given.get(f"{name}LimitError")
        if most and not warn and most < usual_warn:
            warn = most  # the server looks at the error limit only past the warn limit
        pair = {f"limit.{name}.warn": warn, f"limit.{name}.error": most}
        limits |= {key: value for key, value in pair.items() if value}
    return limits


def _is_constrained(value: Any) -> bool:
    """Whether it is in Temporal's own form, rather than a setting whose value is a list."""
    return isinstance(value, list) and any(
        isinstance(item, dict) and item.keys() & {"value", "constraints"} for item in value
    )


def _entries(value: Any) -> Any:
    return value if _is_constrained(value) else [{"value": value}]


def settings(config: DynamicConfig) -> Json:
    return {name: _entries(value) for name, value in (_limits(config) | config.values).items()}


def check(config: DynamicConfig) -> Iterator[Notice]:
    given = config.as_written()
    for name, (_, usual_error) in _DEFAULTS.items():
        most = given.get(f"{name}LimitError", usual_error)
        if given.get(f"{name}LimitWarn", 0) > most:
            yield error(
                f"spec.dynamicConfig.{name}LimitWarn",
                f"is above the error limit of {most}, which the server would then not enforce",
                f"Lower it, or raise {name}LimitError",
            )
    if (config.blob_size_limit_error or 0) > _GRPC_MESSAGE_LIMIT:
        yield warning(
            "spec.dynamicConfig.blobSizeLimitError",
            "is above the 4 MiB that gRPC allows a request, so larger payloads still fail",
            "Keep large payloads in object storage, and pass a reference",
        )
    taken = {name.lower() for name in _limits(config)}  # the server ignores case
    for name, value in config.values.items():
        path = f'spec.dynamicConfig.values["{name}"]'
        if name.lower() in taken:
            yield error(path, "is set twice in dynamicConfig", "Keep one")
        elif value is None:
            yield error(path, "has no value")
        elif _is_constrained(value) and not all(map(_is_entry, value)):
            yield error(path, "each entry needs a `value`, and may have only `constraints` too")
        taken.add(name.lower())


def _is_entry(item: Any) -> bool:
    return (
        isinstance(item, dict)
        and item.get("value") is not None
        and item.keys() <= {"value", "constraints"}
        and isinstance(item.get("constraints", {}), dict)
    )


def check_against_server(manifest: Temporal) -> Iterator[Notice]:
    """An error for what a server cannot start with, and a warning for what it passes over."""
    spec, server = manifest.spec, layout.server_version(manifest)
    for name, value in spec.dynamic_config.values.items():
        entries = list(filter(_is_entry, _entries(value)))  # `check` reports the others
        yield from _setting(f'spec.dynamicConfig.values["{name}"]', name, entries, server)
    yield from _chart_values("spec.helmValues", spec.helm_values, server)
    for index, patch in enumerate(spec.patches):
        yield from _chart_values(f"spec.patches[{index}].merge", patch.merge, server)


def _chart_values(field: str, values: Json, server: tuple[int, ...]) -> Iterator[Notice]:
    overrides = dig(values, "server", "dynamicConfig")
    for name, entries in overrides.items() if isinstance(overrides, dict) else ():
        path = f'{field}.server.dynamicConfig["{name}"]'
        if isinstance(entries, list) and all(isinstance(entry, dict) for entry in entries):
            yield from _setting(path, name, list(filter(_is_entry, entries)), server)
        elif entries is not None:
            cause = f"is not a list of `value` and `constraints`, {_FATAL}"
            yield error(path, cause, "Move it to dynamicConfig.values, which takes a bare value")


def _setting(
    path: str, name: str, entries: list[Json], server: tuple[int, ...]
) -> Iterator[Notice]:
    known = known_settings.settings(server)
    setting = known.get(name.lower())
    if known and not setting:
        cause = f"is not a setting of server {server[0]}.{server[1]}, which ignores it"
        yield warning(path, cause, _suggestion(name, (one.name for one in known.values())))
    for entry in entries:
        if setting and not setting.form.fits(entry["value"]):
            yield warning(path, f"is not {setting.form.words}, so the server keeps its default")
        for key, value in entry.get("constraints", {}).items():
            yield from _constraint(path, str(key), value, setting, server)


def _constraint(
    path: str, key: str, value: Any, setting: Setting | None, server: tuple[int, ...]
) -> Iterator[Notice]:
    forms = known_settings.constraints(server)
    name = next((name for name in forms if name.lower() == key.lower()), None)
    if name is None:
        fix = _suggestion(key, forms) or f"There are {', '.join(forms)}"
        yield error(path, f"has the unknown constraint `{key}`, {_FATAL}", fix)
    elif not forms[name].fits(value):
        yield error(path, f"has a `{key}` that is not {forms[name].words}, {_FATAL}")
    elif setting and name not in setting.constraints:
        fix = f"It takes {', '.join(setting.constraints) or 'no constraints'}"
        yield warning(path, f"cannot be set by `{key}`, so that entry never applies", fix)


def _suggestion(given: str, names: Iterable[str]) -> str:
    spelled = {name.lower(): name for name in names}
    close = difflib.get_close_matches(given.lower(), spelled, n=1, cutoff=0.8)
    return f"Did you mean `{spelled[close[0]]}`?" if close else ""
