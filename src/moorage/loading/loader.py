"""Reads sources, applies overrides, converts and validates. All errors come together."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from moorage.base.notices import Notice, Position
from moorage.errors import ManifestError
from moorage.loading.draft import Draft, recognise
from moorage.loading.references import NAMESPACE_KIND, Resolver
from moorage.manifest import shapes, sources
from moorage.manifest.envelope import Manifest
from moorage.manifest.overrides import Assignment, overlay
from moorage.manifest.sources import Found
from moorage.manifest.tree import Block, Origin, adopt

FilePath = str | os.PathLike[str]


@dataclass(frozen=True)
class Loaded(Sequence[Manifest[Any]]):
    """The manifests of a run, with the notices that belong to none of them."""

    manifests: tuple[Manifest[Any], ...]
    notices: tuple[Notice, ...] = ()
    left_out: tuple[Manifest[Any], ...] = ()
    """Those that were loaded, and that `only` does not name."""

    def __len__(self) -> int:
        return len(self.manifests)

    def __getitem__(self, index: Any) -> Any:
        return self.manifests[index]


One = FilePath | Mapping[str, Any] | Manifest[Any]
Source = One | Iterable[One]


def load(
    source: Source,
    *,
    overlays: Iterable[FilePath | Mapping[str, Any]] = (),
    sets: Iterable[str] = (),
    namespace: str | None = None,
    only: Iterable[str] = (),
) -> Loaded:
    """Reads paths, folders, `-`, mappings or manifests. Raises ManifestError.

    `overlays` merge onto the manifest of the same kind and name, then `sets` apply, each as
    `[NAME:]PATH=VALUE`, then `namespace`. `only` then keeps those that it names, each as
    `KIND/NAME`, or as `NAME` where that is unique.
    """
    overlays, sets, only = list(overlays), list(sets), list(only)
    if isinstance(source, Loaded) and not (overlays or sets or namespace or only):
        return source
    single = isinstance(source, str | os.PathLike | Mapping | Manifest)
    given: list[Any] = [source] if single else list(source)  # type: ignore[arg-type]
    reading = _Reading([Path(item) for item in overlays if not isinstance(item, Mapping)])
    drafts = reading.drafts(given)
    for draft in drafts:
        draft.respell()
    reading.merge_overlays(drafts, overlays)
    for text in sets:
        reading.assign(drafts, text)
    for draft in drafts:
        draft.convert()
    if namespace:
        reading.set_namespace(drafts, namespace)
    resolver = Resolver(drafts, reading.namespace_documents)
    results = [resolver.finish(draft) for draft in drafts]
    problems = [notice for notice in reading.notices if notice.level == "error"]
    problems += [
        problem for item in results if isinstance(item, ManifestError) for problem in item.problems
    ]
    if not problems and not drafts:
        names = ", ".join(str(item) for item in given if not isinstance(item, Mapping))
        problems = [
            *reading.notices,
            Notice("error", f"found no manifest in {names or 'the input'}"),
        ]
    if problems:
        raise ManifestError(problems)
    manifests = [item for item in results if isinstance(item, Manifest)]
    chosen = {index for name in only for index in _named(name, drafts)} or range(len(drafts))
    return Loaded(
        tuple(item for index, item in enumerate(manifests) if index in chosen),
        tuple(reading.notices),
        tuple(item for index, item in enumerate(manifests) if index not in chosen),
    )


def _named(name: str, drafts: Sequence[Draft]) -> list[int]:
    """Namesakes of one kind, in several namespaces or clusters, go together."""
    found = [index for index, draft in enumerate(drafts) if draft.is_called(name)]
    choices = dict.fromkeys(
        f"{drafts[i].component.kind}/{drafts[i].name}" for i in found or range(len(drafts))
    )
    if not found or len(choices) > 1:
        cause = "fits several manifests" if found else "fits no manifest of this run"
        fix = f"Name one of {', '.join(choices)}"
        raise ManifestError([Notice("error", f"{name} {cause}", "", fix, Position("--only"))])
    return found


class _Reading:
    def __init__(self, overlay_files: Sequence[Path]) -> None:
        self.notices: list[Notice] = []
        self.namespace_documents: list[Block] = []
        self.overlay_files = {path.resolve() for path in overlay_files}
        self.files_read: set[Path] = set()

    def documents(self, item: Any) -> Iterator[Found]:
        if isinstance(item, Manifest):
            yield from sources.from_mapping(item.to_mapping(redact=False))
        elif isinstance(item, Mapping):
            yield from sources.from_mapping(item)
        else:
            for name, named in sources.expand(item):
                path = Path(name).resolve()
                if path not in self.files_read and (named or path not in self.overlay_files):
                    self.files_read.add(path)
                    yield from self._read(name, named)

    def _read(self, name: str, named: bool) -> Iterator[Found]:
        try:
            yield from sources.read(name, named)
        except ManifestError as failure:
            if named or sources.may_be_ours(name):
                self.notices += failure.problems
            else:
                self.notices.append(
                    Notice("note", "skipped: not a manifest", position=Position(name))
                )

    def drafts(self, items: Iterable[Any]) -> list[Draft]:
        drafts = []
        for item in items:
            if isinstance(item, Manifest) and (draft := _draft_of_loaded(item)):
                drafts.append(draft)
                continue
            for found in self.documents(item):
                if (
                    isinstance(found.document, Block)
                    and found.document.get("kind") == NAMESPACE_KIND
                ):
                    self.namespace_documents.append(found.document)
                    message = f"{NAMESPACE_KIND} is read for valueFrom only, and not deployed"
                    self.notices.append(Notice("note", message, position=found.position))
                elif isinstance(result := recognise(found), Draft):
                    drafts.append(result)
                else:
                    self.notices.append(result)
        return drafts

    def merge_overlays(self, drafts: Sequence[Draft], overlays: Sequence[Any]) -> None:
        self.overlay_files.clear()
        for layer in self.drafts(overlays):
            layer.respell(keep_nulls=True)
            self.notices += layer.notices
            layer.document.pop("apiVersion", None)  # the base says which defaults hold
            target = f"{layer.component.kind}/{layer.name}"
            bases = [draft for draft in drafts if draft.is_called(target)]
            for base in bases:
                overlay(base.document, layer.document, base.sections)
            if not bases:
                message = f"the overlay is for {target}, which is not in this run"
                fix = "An overlay needs the kind and metadata.name of the manifest it changes"
                self.notices.append(
                    Notice("error", message, "", fix, layer.document.origin.position)
                )

    def assign(self, drafts: Sequence[Draft], text: str) -> None:
        try:
            assignment = Assignment(text)
            targets = _targets(assignment, drafts)
            for draft in targets:
                among_several = draft.name if len(targets) > 1 else ""
                assignment.apply(draft.document, draft.sections, among_several)
        except ManifestError as failure:
            self.notices += failure.problems

    def set_namespace(self, drafts: Sequence[Draft], namespace: str) -> None:
        flag = Position("--namespace")
        targets = [one for one in drafts if shapes.has_path(one.component.spec, ["namespace"])]
        for draft in targets:
            draft.document.child("spec").put("namespace", namespace, Origin(flag))
        if drafts and not targets:
            message = "has no effect, since none of these kinds has a namespace"
            self.notices.append(Notice("warning", message, position=flag))


def _draft_of_loaded(manifest: Manifest[Any]) -> Draft | None:
    """A loaded manifest keeps its positions and filled defaults, unless it was changed since."""
    if manifest.document is None:
        return None
    document = adopt(manifest.document, manifest.document.origin)
    draft = recognise(Found(document, document.origin.position, True))
    if not isinstance(draft, Draft):
        return None
    draft.refers_to = list(manifest.refers_to)
    return draft if draft.finish() == manifest else None


def _targets(assignment: Assignment, drafts: Sequence[Draft]) -> list[Draft]:
    """The named manifest. With no name, those whose kind has the field."""
    if assignment.target:
        named = [draft for draft in drafts if draft.is_called(assignment.target)]
        if not named:
            message = f"no manifest in this run is called {assignment.target}"
            raise ManifestError([Notice("error", message, position=assignment.origin.position)])
        return named
    fitting = [
        draft for draft in drafts if shapes.has_path(draft.component.spec, assignment.path[1:])
    ]
    # Where one kind calls a field so itself, another's alias is not meant.
    own = [
        one
        for one in fitting
        if shapes.aliases_of(one.component.spec).keys().isdisjoint(assignment.path[1:2])
    ]
    fitting = own or fitting
    return list(drafts) if assignment.path[0] == "metadata" else fitting or list(drafts)
