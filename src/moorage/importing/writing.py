"""From a kind's guesses to a short manifest that drops nothing."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from moorage.base.notices import Notice, warning
from moorage.base.objects import Json, merge
from moorage.base.trees import Place, in_lists_too, needed, nested
from moorage.blueprint import Blueprint, LiveRelease, ManagedSecret
from moorage.blueprint.masking import shown, without_tokens
from moorage.blueprint.member import RunMember
from moorage.charts.dropped_values import dropped_values
from moorage.charts.rendering import Capabilities, Renderer
from moorage.components.component import Component
from moorage.components.shared.importing import Guess, Importer, Running
from moorage.errors import ManifestError
from moorage.importing import remainder, retaining, secrets
from moorage.loading import load
from moorage.manifest.envelope import API_VERSION
from moorage.manifest.tree import format_path, parse_path
from moorage.results import Imported
from moorage.run import order

# These must never move by default.
_ALWAYS_WRITTEN = (("metadata", "name"), ("spec", "namespace"), ("spec", "version"))


def manifest_for(
    component: Component[Any],
    importer: Importer,
    running: Running,
    renderer: Renderer,
    capabilities: Capabilities,
) -> Imported:
    as_found = replace(running, objects=list(map(importer.respelt, running.objects)))
    running = retaining.with_volumes_kept(importer, as_found)
    document, guesses, notices = typed_part(component, importer, running)
    settled = [path for guess in guesses for path in guess.may_differ_at]
    blueprint = member(document).blueprint
    rest = remainder.of(blueprint, importer, running, settled, renderer, capabilities)
    notices += [*rest.notices, *retaining.changes(as_found, running, blueprint)]
    whole = merge(document, {"spec": rest.fields})
    if importer.exact:
        remainder.require_exact(member(whole).blueprint, rest, running, renderer, capabilities)
    else:
        notices += [
            warning("", f"the manifest does not keep what {path} does", "Look at that in the plan")
            for path in _dropped(whole, running, renderer, capabilities)
            if not any(remainder.overlap(path, one) for one in settled)
        ]
    fields, supply = secrets.as_references(rest.fields, running)
    document, blanks = secrets.redacted(merge(document, {"spec": fields}))
    supply += blanks
    document["spec"] = dict(sorted(document["spec"].items(), key=lambda item: _rank(item[0])))
    return Imported(document, (*notices, *supply, *map(_unplaced, member(document).notices)))


def _rank(key: str) -> tuple[bool, bool]:
    """Typed fields come first."""
    return key == "patches", key.lower().endswith("helmvalues")


def typed_part(
    component: Component[Any], importer: Importer, running: Running
) -> tuple[Json, list[Guess], list[Notice]]:
    """The manifest from the guesses that hold, without defaults. Needs no chart."""
    found = list(importer.guess(running))
    notices = [one for one in found if isinstance(one, Notice)]
    if errors := [notice for notice in notices if notice.level == "error"]:
        raise ManifestError(errors)
    spec = {"namespace": running.namespace}
    if running.releases:
        spec["version"] = running.releases[0].version.removeprefix("v")
    head = {"apiVersion": API_VERSION, "kind": component.kind, "metadata": {"name": running.name}}
    document, guesses = _holding(head | {"spec": spec}, [g for g in found if isinstance(g, Guess)])
    notices += [guess.notice for guess in guesses if guess.notice]
    document = _with(_without_defaults(document), [one for one in guesses if one.stays])
    return document, guesses, notices


def member(document: Json) -> RunMember:
    (only,) = order.assemble(load(document), facts_required=False)
    return only


def _unplaced(notice: Notice) -> Notice:
    """The manifest is in no file yet."""
    return Notice(notice.level, notice.message, notice.field, notice.fix)


def _full(path: str) -> str:
    return path if path.startswith("metadata.") else f"spec.{path}"


def _with(base: Json, guesses: Sequence[Guess]) -> Json:
    document = copy.deepcopy(base)
    for path, value in (item for guess in guesses for item in guess.fields.items()):
        document = merge(document, nested(parse_path(_full(path)), copy.deepcopy(value)))
    return document


def _holding(base: Json, guesses: list[Guess]) -> tuple[Json, list[Guess]]:
    """Gives up the guesses that errors point at, the last first, until the manifest is valid."""
    problems: list[Notice] = []
    while True:
        document = _with(base, guesses)
        try:
            member(document)
            return document, guesses
        except ManifestError as failure:
            problems += map(_unplaced, failure.problems)
            blamed = [
                guess
                for guess in guesses
                if any(
                    remainder.overlap(_full(path), problem.field)
                    for path in guess.fields
                    for problem in failure.problems
                )
            ]
            if not blamed:
                raise ManifestError(dict.fromkeys(problems)) from None
            guesses = [guess for guess in guesses if guess is not blamed[-1]]


def _essence(blueprint: Blueprint) -> list[Any]:
    """What it deploys, with where each secret comes from."""
    sources = [
        source if isinstance(source, str) else (type(source), getattr(source, "name", None))
        for item in blueprint.resources()
        if isinstance(item, ManagedSecret)
        for source in item.data.values()
    ]
    return [*blueprint.namespaces, *map(shown, blueprint.resources()), *sources]


def _without_defaults(document: Json) -> Json:
    """Drops each field that changes nothing."""
    essence = _essence(member(document).blueprint)

    def matters(trial: Json) -> bool:
        try:
            return _essence(member(trial).blueprint) != essence
        except ManifestError:
            return True

    def stays(place: Place) -> bool:
        return len(place) == 1 or isinstance(place[-1], int) or place in _ALWAYS_WRITTEN

    short: Json = needed(document, matters, in_lists_too, stays)
    return short


def _dropped(
    document: Json, running: Running, renderer: Renderer, capabilities: Capabilities
) -> Iterator[str]:
    """The last check: each release is rendered as it runs, and as the manifest has it."""
    blueprint = member(document).blueprint
    ours = {release.name: release for release in blueprint.releases()}
    beside = [shown(item) for item in blueprint.resources()]
    for live in (one for one in running.releases if one.name in ours):
        release, before = ours[live.name], LiveRelease(live.chart, live.version, live.given)
        values = without_tokens(release.merged_values)
        if remainder.without_our_keys(values) == live.given:
            continue
        found = dropped_values(
            renderer, release, before, values, capabilities, beside=beside, changed_too=True
        )
        yield from map(format_path, found)
