"""One document on its way to becoming a manifest."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from pydantic import BaseModel

from moorage.base.notices import Notice, Position, error, warning
from moorage.components import component as registry
from moorage.components.component import Component
from moorage.components.shared.wrong_shapes import reading
from moorage.errors import ManifestError
from moorage.manifest import planton, shapes
from moorage.manifest.envelope import API_VERSION, Manifest, Metadata
from moorage.manifest.model import Model
from moorage.manifest.secret_value import SecretRef
from moorage.manifest.sources import Found
from moorage.manifest.spelling import respell
from moorage.manifest.tree import Block, follow, parse_path
from moorage.manifest.validation import nearest, validate

_TOP_LEVEL = ("apiVersion", "kind", "metadata", "spec", "status")


def _api_version(document: Block) -> str:
    document.rename("api_version", "apiVersion")
    return str(document.get("apiVersion") or "")


def _is_planton(document: Block) -> bool:
    return any(name in _api_version(document) for name in ("planton", "openmcf"))


def _is_meant_for_us(document: Block) -> bool:
    if not _is_planton(document):
        return _api_version(document).lower().startswith("moorage")
    # Planton has many other kinds, so only a near miss of one of ours counts as a typing error.
    return nearest(str(document.get("kind")), registry.kinds(), likeness=0.93) is not None


def recognise(found: Found) -> Draft | Notice:
    """A draft, or why the document is none: an error where it was meant to be a manifest."""
    document = found.document
    is_mapping = isinstance(document, Block)
    kind = document.get("kind") if is_mapping else None
    if isinstance(kind, str) and (component := registry.find(kind)):
        return Draft(document, component)
    if not (found.named or (is_mapping and _is_meant_for_us(document))):
        what = f"kind {kind} is not one of moorage's" if kind else "not a manifest"
        return Notice("note", f"skipped: {what}", position=found.position)
    if not kind:
        fix = "A manifest is a mapping with apiVersion, kind, metadata and spec"
        return Notice("error", "the document has no kind", "", fix, found.position)
    position = document.origin_of("kind").position
    return Notice(
        "error", f"unknown kind {kind!r}", "kind", registry.suggestion(str(kind)), position
    )


@dataclass
class Draft:
    document: Block
    component: Component[Any]
    notices: list[Notice] = field(default_factory=list)
    refers_to: list[tuple[str, str]] = field(default_factory=list)

    @property
    def name(self) -> str:
        return str(self.document.child("metadata").get("name"))

    @property
    def sections(self) -> dict[str, type[Model]]:
        return {"metadata": Metadata, "spec": self.component.spec}

    def is_called(self, target: str) -> bool:
        kind, _, name = target.rpartition("/")
        return name == self.name and (not kind or registry.find(kind) is self.component)

    def add(self, notices: Iterable[Notice]) -> None:
        for notice in notices:
            origin, _ = follow(self.document, parse_path(notice.field))
            self.notices.append(replace(notice, position=notice.position or origin.position))

    def respell(self, *, keep_nulls: bool = False) -> None:
        for section, model in self.sections.items():
            self.add(
                respell(self.document.child(section), model, (section,), keep_nulls=keep_nulls)
            )

    def convert(self) -> None:
        """To `moorage/v1`, whatever generation the document is."""
        self.add(self._check_top_level())
        self.document.fill("spec", {})
        self.respell()
        self.add(planton.convert_envelope(self.document))
        if _is_planton(self.document) and isinstance(self.document["spec"], Block):
            self.add(self.component.planton.convert(self.document))

    def _check_top_level(self) -> Iterator[Notice]:
        version = _api_version(self.document)
        if not _is_planton(self.document) and version != API_VERSION:
            cause = f"{version!r} is not known" if version else "is required"
            overlay = "" if version else ", or pass the file as --overlay if it is one"
            yield error("apiVersion", cause, f"Write `apiVersion: {API_VERSION}`{overlay}")
        elif version not in (API_VERSION, *planton.API_VERSIONS):
            yield warning("apiVersion", f"{version!r} is read as {planton.API_VERSIONS[-1]}")
        for key in (key for key in self.document if key not in _TOP_LEVEL):
            fix = f"The fields here are {', '.join(_TOP_LEVEL[:4])}"
            if key in shapes.fields_of(self.component.spec):
                fix = "Indent it under spec"
            elif close := nearest(key, _TOP_LEVEL):
                fix = f"Did you mean {close}?"
            yield error(key, "unknown field", fix)

    def finish(self) -> Manifest[Any]:
        """Raises ManifestError with all of this document's errors."""
        self.respell()
        metadata = self._section("metadata", Metadata)
        spec = self._section("spec", self.component.spec)
        if metadata is None or spec is None:
            raise ManifestError(self._errors())
        manifest = Manifest(
            kind=self.component.kind,
            metadata=metadata,
            spec=spec,
            refers_to=tuple(self.refers_to),
            document=self.document,
        )
        self.add(_secrets_in_other_namespaces(spec, "spec", manifest.namespace))
        self.add(reading(manifest, lambda one: list(self.component.check(one))))
        if self._errors():
            raise ManifestError(self._errors())
        return replace(manifest, notices=tuple(dict.fromkeys(self.notices)))

    def _errors(self) -> list[Notice]:
        errors = [notice for notice in self.notices if notice.level == "error"]
        return sorted(errors, key=lambda notice: notice.position or Position(""))

    def _section(self, name: str, model: type[Model]) -> Any:
        try:
            return validate(self.document, name, model)
        except ManifestError as failure:
            # Conversion's own error on a field says more than "unknown field" does.
            explained = {notice.field for notice in self._errors()}
            self.add(problem for problem in failure.problems if problem.field not in explained)
            return None


def _secrets_in_other_namespaces(value: Any, path: str, namespace: str) -> Iterator[Notice]:
    if isinstance(value, SecretRef) and value.namespace not in (None, namespace):
        message = f"pods in {namespace} cannot read a Secret in {value.namespace}"
        yield error(f"{path}.namespace", message, f"Copy the Secret into {namespace}")
    elif isinstance(value, BaseModel):
        for name, info in type(value).model_fields.items():
            yield from _secrets_in_other_namespaces(
                getattr(value, name), f"{path}.{info.alias}", namespace
            )
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from _secrets_in_other_namespaces(item, f'{path}["{key}"]', namespace)
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _secrets_in_other_namespaces(item, f"{path}[{index}]", namespace)
