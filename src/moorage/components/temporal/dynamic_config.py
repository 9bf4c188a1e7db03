"""The settings that the servers read while they run."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from moorage.components.temporal.spec import DynamicConfig
from moorage.diagnostics import Notice, error, warning
from moorage.objects import Json

_MIB = 2**20
_GRPC_MESSAGE_LIMIT = 4 * _MIB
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


def settings(config: DynamicConfig) -> Json:
    return {
        name: value if _is_constrained(value) else [{"value": value}]
        for name, value in (_limits(config) | config.values).items()
    }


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
