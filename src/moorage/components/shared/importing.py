"""What a kind supplies so that `import` can write its manifest.

A kind only guesses typed fields from what runs. `moorage.importing` builds the blueprint from
them, and puts whatever still differs under `helmValues` or `patches`. So a missing guess makes the
manifest longer, and never drops a setting. What the blueprint adds is removed again by a patch,
unless a guess `settles` it.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from moorage.base.notices import Notice, note
from moorage.base.objects import Json, Query, dig
from moorage.blueprint import Crd
from moorage.components.shared.common import usual_full_name
from moorage.manifest.tree import parse_path


@dataclass(frozen=True)
class Guess:
    """Fields that stand or fall together. They fall if the manifest is refused with them."""

    fields: Mapping[str, Any]
    """By path under `spec`, or one that starts with `metadata.`. Defaults may be among them."""
    may_differ_at: tuple[str, ...] = ()
    """Where the blueprint may then differ from what runs, as when a password moves to a Secret.
    Each is a path in the chart's values, or `KIND:path` in an object, with list items by name."""
    notice: Notice | None = None
    stays: bool = False
    """Write the fields out even where they are defaults, as a version or a consent must be."""


@dataclass(frozen=True, kw_only=True)
class Release:
    name: str
    chart: str
    version: str
    given: Json
    """The values that its owner wrote."""
    values: Json
    """Those over the chart's defaults."""
    is_ours: bool = False
    """Whether moorage wrote them, so that its objects have moorage's labels already."""


@dataclass(frozen=True, kw_only=True)
class Running:
    """What is to be imported. It lacks the labels and annotations that moorage itself adds."""

    name: str
    namespace: str
    releases: Sequence[Release] = ()
    """The one that was named, then those of the importer's `other_charts`."""
    objects: Sequence[Json] = ()
    """The one that was named, if it is no release, then those that `related` selects."""

    def value(self, path: str, default: Any = None) -> Any:
        """Of the first release, which may be the chart's default.

        A value of another type than `default` gets no guess, and is left for the chart to judge.
        """
        found = dig(self.releases[0].values, *parse_path(path), default=default)
        is_misshapen = isinstance(default, dict | list) and not isinstance(found, type(default))
        return default if is_misshapen else found

    def full_name(self) -> str:
        """What the names of the first release's objects start with."""
        usual = usual_full_name(self.name, self.value("nameOverride") or self.releases[0].chart)
        return str(self.value("fullnameOverride") or usual)[:63].removesuffix("-")

    def copied(self, paths: Mapping[str, str]) -> Iterator[Guess]:
        """A guess for each field that is the value at a path, where there is one."""
        for name, path in paths.items():
            if (value := self.value(path)) not in (None, "", [], {}):
                yield Guess({name: value})

    def credential(self, name: str, found_at: str, *may_differ_at: str) -> Guess:
        """Has this secret field read a variable, in place of a credential found in clear."""
        variable = variable_for(self.name, name)
        message = f"is a credential that stands in clear at {found_at}"
        fix = f"Set the variable {variable} to it before you apply, or name a secretRef instead"
        return Guess(
            {name: {"env": variable}},
            (found_at, *may_differ_at),
            note(f"spec.{name}", message, fix),
        )


@dataclass(frozen=True, kw_only=True)
class Importer:
    """For the releases of `chart`, or for the objects of `resource`."""

    guess: Callable[[Running], Iterable[Guess | Notice]]
    """An error among them stops the import. `namespace`, and a chart's `version`, are filled in."""
    chart: str = ""
    repository: str = ""
    version_prefix: str = ""
    """What the chart's versions start with, such as `v`."""
    other_charts: Mapping[str, str] = field(default_factory=dict)
    """Charts, with their repositories, whose releases in that namespace belong to it too."""
    resource: Crd | None = None
    related: Callable[[Running], Iterable[Query]] = lambda running: ()
    respelt: Callable[[Json], Json] = lambda obj: obj
    """An object in the kind's own spelling, wherever its operator reads the two alike."""
    retaining: Callable[[Json], Json] = lambda obj: obj
    """An object whose operator would leave its volumes when it is deleted."""
    older_charts: tuple[str, ...] = ()
    """The charts that lead up to the oldest that moorage knows, one for each step of an upgrade."""
    exact: bool = False
    """Add not even moorage's labels, which would restart pods, and refuse to import unless the
    chart then renders the same objects. For charts that render nothing random."""
    trial_values: Json = field(default_factory=dict)
    """They make the chart quicker to render, while values are tried one by one."""


def variable_for(installation: str, path: str) -> str:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", f"{installation} {path}")
    return re.sub(r"^(?=\d)", "_", "_".join(re.findall(r"[A-Za-z0-9]+", words)).upper())


def common_to(trees: Sequence[Any], *path: str) -> Any:
    """What all have at this path. Of mappings, the entries that all have."""
    first, *others = (dig(tree, *path) or None for tree in trees)
    if isinstance(first, dict):
        return {k: v for k, v in first.items() if all(dig(other, k) == v for other in others)}
    return first if all(other == first for other in others) else None


def resources(name: str, running: Json | None) -> Guess:
    """For a Resources field. What does not run is null, so that no default of ours is added."""
    amounts = ("cpu", "memory", "ephemeral-storage")
    return Guess(
        {
            name: {
                part: {amount: dig(running, part, amount) for amount in amounts}
                for part in ("requests", "limits")
            }
        }
    )


def placement(name: str, pod: Json | None) -> Iterator[Guess]:
    """For a Placement field, from anything that has `nodeSelector` and `tolerations`."""
    for key in ("nodeSelector", "tolerations"):
        if value := dig(pod, key):
            yield Guess({f"{name}.{key}": value})


def pull_secrets(listed: Iterable[Any] | None) -> Guess:
    names = [one.get("name") if isinstance(one, dict) else one for one in listed or ()]
    return Guess({"imagePullSecrets": names})


def is_restricted(pod_context: Json | None, *container_contexts: Json | None) -> bool:
    """Whether these security contexts say all that `pods.security: restricted` would."""
    return (
        dig(pod_context, "runAsNonRoot") is True
        and dig(pod_context, "seccompProfile", "type") == "RuntimeDefault"
        and all(
            dig(context, "allowPrivilegeEscalation") is False
            and dig(context, "capabilities", "drop") == ["ALL"]
            for context in container_contexts
        )
    )


def registry_of(image: str, usual: str) -> str | None:
    """The `imageRegistry` that turns the usual repository, less its host, into this one."""
    prefix = image.removesuffix(f"/{usual}")
    return None if prefix in (image, "docker.io", "ghcr.io", "quay.io") else prefix
