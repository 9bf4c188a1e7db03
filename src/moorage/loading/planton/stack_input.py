"""Planton's stack input: one manifest, with a provider config and a namespace override."""

from __future__ import annotations

from dataclasses import dataclass, field

from moorage.base.notices import Notice, Position
from moorage.base.objects import Json
from moorage.errors import ManifestError
from moorage.manifest import sources
from moorage.manifest.model import camel
from moorage.manifest.parsing import parse
from moorage.manifest.tree import Block


@dataclass(frozen=True)
class StackInput:
    target: Block
    namespace: str | None
    provider_config: Json = field(repr=False)


def read_stack_input(file: str) -> StackInput:
    return _stack_input([found.document for found in sources.read(file, named=True)], file)


def parse_stack_input(text: str, source: str) -> StackInput:
    return _stack_input(parse(text.encode(), source), source)


def _stack_input(documents: list[object], source: str) -> StackInput:
    document = documents[0] if len(documents) == 1 else None
    if not isinstance(document, Block) or not isinstance(document.get("target"), Block):
        message = "is not a stack input: that is one mapping, with the manifest under `target`"
        raise ManifestError([Notice("error", message, position=Position(source))])
    given = {camel(key): value for key, value in document.items()}
    namespace = given.get("kubernetesNamespace")
    provider = given.get("providerConfig") or given.get("providerCredential") or {}
    return StackInput(document["target"], str(namespace) if namespace else None, provider)
