"""Kubernetes objects as plain dicts: their identity, and ways to look inside them."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

Json = dict[str, Any]


def group_of(api_version: str) -> str:
    return api_version.rpartition("/")[0]


@dataclass(frozen=True, order=True)
class Ref:
    """Names one object. Two versions of one API group name the same object."""

    api_version: str = field(compare=False)
    kind: str
    name: str
    namespace: str = ""
    group: str = field(init=False, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "group", group_of(self.api_version))

    @classmethod
    def of(cls, obj: Mapping[str, Any]) -> Ref:
        metadata = obj["metadata"]
        return cls(
            obj["apiVersion"], obj["kind"], metadata["name"], metadata.get("namespace") or ""
        )

    def __str__(self) -> str:
        return f"{self.kind} {self.namespace + '/' if self.namespace else ''}{self.name}"


@dataclass(frozen=True)
class Query:
    """Selects objects of one kind. An empty namespace or name means any."""

    api_version: str
    kind: str
    namespace: str = ""
    name: str = ""
    labels: Mapping[str, str] = field(default_factory=dict, hash=False)

    def matches(self, obj: Mapping[str, Any]) -> bool:
        if obj["kind"] != self.kind:
            return False
        ref = Ref.of(obj)
        return (
            ref.group == group_of(self.api_version)
            and self.namespace in ("", ref.namespace)
            and self.name in ("", ref.name)
            and self.labels.items() <= labels_of(obj).items()
        )


def matching(objects: Iterable[Json], queries: Iterable[Query]) -> list[Json]:
    wanted = tuple(queries)
    return [obj for obj in objects if any(query.matches(obj) for query in wanted)]


def dig(tree: Any, *path: str | int, default: Any = None) -> Any:
    """The value at a path of keys and indexes, or `default` where the path ends early."""
    for step in path:
        try:
            tree = tree[step]
        except (KeyError, IndexError, TypeError):
            return default
    return default if tree is None else tree


def named(items: Iterable[Json] | None, name: str) -> Json | None:
    """The list item with this `name`, as containers, ports and volumes have."""
    return next((item for item in items or () if item.get("name") == name), None)


def labels_of(obj: Mapping[str, Any] | None) -> dict[str, str]:
    return dict(dig(obj, "metadata", "labels", default={}))


def annotations_of(obj: Mapping[str, Any] | None) -> dict[str, str]:
    return dict(dig(obj, "metadata", "annotations", default={}))


def condition(obj: Json, kind: str) -> Json:
    """The status condition of this type, or an empty dict."""
    conditions: list[Json] = dig(obj, "status", "conditions", default=[])
    return next((item for item in conditions if item.get("type") == kind), {})


def compact(mapping: Mapping[str, Any]) -> Json:
    """Without the entries that say nothing: None, and empty text, lists and mappings."""
    return {key: value for key, value in mapping.items() if value not in (None, "", [], {}, ())}


def merge(base: Mapping[str, Any], overlay: Mapping[str, Any]) -> Json:
    """Helm's merge: mappings combine, anything else (lists and nulls too) replaces."""
    merged = dict(base)
    for key, value in overlay.items():
        both = isinstance(value, Mapping) and isinstance(merged.get(key), Mapping)
        merged[key] = merge(merged[key], value) if both else value
    return merged


def map_leaves(tree: Any, convert: Callable[[Any], Any]) -> Any:
    """A copy made of plain dicts and lists, with every other value passed through `convert`."""
    if isinstance(tree, Mapping):
        return {key: map_leaves(value, convert) for key, value in tree.items()}
    if isinstance(tree, list | tuple):
        return [map_leaves(value, convert) for value in tree]
    return convert(tree)


def kubeconfig_with(name: str, cluster: Json, user: Json) -> Json:
    """With one context, of this name."""
    return {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": name,
        "clusters": [{"name": name, "cluster": cluster}],
        "users": [{"name": name, "user": user}],
        "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
    }


def json_text(tree: Any) -> str:
    """JSON that is also YAML, as which Helm reads its values and the API server an apply.

    YAML forbids the pairs of escapes that JSON makes of an emoji, and folds some raw characters.
    """
    text = json.dumps(tree, ensure_ascii=False)
    return re.sub("[\x7f-\uffff]", lambda found: f"\\u{ord(found[0]):04x}", text)


def digest(tree: Any) -> str:
    """A stable fingerprint of JSON-like data. Never give it a secret."""
    return sha256(json.dumps(tree, sort_keys=True, separators=(",", ":"), default=repr))


def sha256(text: str) -> str:
    import hashlib  # loads OpenSSL, which `validate` can mostly do without

    return hashlib.sha256(text.encode()).hexdigest()
