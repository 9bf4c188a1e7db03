"""Writes a kind's readiness as CEL for Flux, and as Lua for Argo CD."""

from __future__ import annotations

import json
from collections.abc import Iterable

from moorage.base.objects import Json, Query, matching
from moorage.blueprint import Blueprint, external_secrets
from moorage.blueprint.object_kinds import Readiness
from moorage.blueprint.object_rules import (
    AllOf,
    AnyOf,
    Field,
    Is,
    Not,
    Some,
    Test,
    all_of,
    any_of,
    at,
)

_PHASE = at("status", "phase")
# Both tools wait until a claim is bound, and many classes bind it only for its first pod, which a
# later stage makes. A claim that is not moorage's is judged as Argo CD would.
_IS_OURS = Not(Is(at("metadata", "labels", "moorage.dev/kind"), None))
_GENERAL = {
    external_secrets.EXTERNAL_SECRET.query(): external_secrets.READINESS,
    Query("v1", "PersistentVolumeClaim"): Readiness(
        ready=any_of(Is(_PHASE, "Bound"), all_of(Is(_PHASE, "Pending"), _IS_OURS)),
        failed=Is(_PHASE, "Lost"),
    ),
}
_LUA = """\
local function at(node, ...)
  for _, step in ipairs({...}) do
    if type(node) ~= "table" then return nil end
    node = node[step]
  end
  return node
end
"""
_LUA_SOME = """\
local function some(items, test)
  for _, item in ipairs(items or {}) do
    if test(item) then return true end
  end
  return false
end
"""


def rules_for(blueprint: Blueprint, objects: Iterable[Json]) -> dict[Query, Readiness]:
    """Those of the kinds among these objects."""
    own = {
        Query(one.of.api_version, one.of.kind): one.readiness
        for one in blueprint.object_kinds
        if one.readiness
    }
    present = list(objects)
    return {kind: rule for kind, rule in (_GENERAL | own).items() if matching(present, [kind])}


def for_flux(kind: Query, rule: Readiness) -> Json:
    """An entry of `healthCheckExprs`."""
    failed = {"failed": _cel(rule.failed)} if rule.failed else {}
    return {
        "apiVersion": kind.api_version,
        "kind": kind.kind,
        **failed,
        "current": _cel(rule.ready),
    }


def _cel(test: Test, *, is_nested: bool = False) -> str:
    match test:
        case Is(field, value):
            return f"{_cel_value(field)} == {_cel_value(value)}"
        case Not(Is(field, value)):
            return f"{_cel_value(field)} != {_cel_value(value)}"
        case Not(inner):
            return f"!({_cel(inner)})"
        case Some(items, inner):
            return f"{_cel_path(items)}.orValue([]).exists(item, {_cel(inner)})"
        case AllOf(tests) | AnyOf(tests):
            sign = " && " if isinstance(test, AllOf) else " || "
            text = sign.join(_cel(one, is_nested=True) for one in tests)
            return f"({text})" if is_nested else text


def _cel_path(field: Field) -> str:
    """Flux has a variable for each of the object's top-level fields."""
    root, *steps = ("item", *field.steps) if field.of_item else field.steps
    chain = "".join(
        f".?{step}" if str(step).isidentifier() else f"[?{json.dumps(step)}]" for step in steps
    )
    return f"{root}{chain}" if chain else f"optional.of({root})"


def _cel_value(value: str | Field | None) -> str:
    return f"{_cel_path(value)}.orValue(null)" if isinstance(value, Field) else json.dumps(value)


def for_argocd(rule: Readiness) -> str:
    """The script for `resource.customizations.health` in `argocd-cm`."""
    verdicts = ((rule.failed, "Degraded"), (rule.ready, "Healthy"))
    body = "".join(
        f'if {_lua(test)} then\n  return {{status = "{status}"}}\nend\n'
        for test, status in verdicts
        if test
    )
    return (
        _LUA + (_LUA_SOME if "some(" in body else "") + body + 'return {status = "Progressing"}\n'
    )


def _lua(test: Test, *, is_nested: bool = False) -> str:
    match test:
        case Is(field, value):
            return f"{_lua_value(field)} == {_lua_value(value)}"
        case Not(inner):
            return f"not ({_lua(inner)})"
        case Some(items, inner):
            return f"some({_lua_value(items)}, function(item) return {_lua(inner)} end)"
        case AllOf(tests) | AnyOf(tests):
            word = " and " if isinstance(test, AllOf) else " or "
            text = word.join(_lua(one, is_nested=True) for one in tests)
            return f"({text})" if is_nested else text


def _lua_value(value: str | Field | None) -> str:
    if not isinstance(value, Field):
        return "nil" if value is None else json.dumps(value, ensure_ascii=False)
    steps = (str(step + 1) if isinstance(step, int) else _lua_value(step) for step in value.steps)
    return f"at({', '.join(('item' if value.of_item else 'obj', *steps))})"
