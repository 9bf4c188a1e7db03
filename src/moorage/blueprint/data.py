"""What an installation stores: where it lives, which data it is, and for how long it is kept.

A component reads these from objects, live or rendered, and the engines compare the two. So it does
not matter whether a field, a patch, `helmValues` or a hand edit made a change.
"""

from __future__ import annotations

import posixpath
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

from moorage.base.objects import Json, Query, Ref, dig, named

if TYPE_CHECKING:
    from moorage.blueprint.rules import HazardType, Scene


def claim_identities(claim: Json) -> list[str]:
    """A volume is named after the claim that it was made for, and may be bound to a later one."""
    volume = dig(claim, "spec", "volumeName", default="")
    made_for = [volume.removeprefix("pvc-")] if volume.startswith("pvc-") else []
    return [*made_for, claim["metadata"]["uid"]]


@dataclass(frozen=True, kw_only=True)
class Copy:
    """One copy of a store's data: that of a database's pod, or of one replica."""

    name: str
    """The same before and after a change, whatever becomes of its place."""
    place: Mapping[str, str] = field(default_factory=dict)
    """Where it lives, by what each part is called. Another place raises `move-data`."""
    holder: Ref | None = None
    """The object that holds it, usually a claim. Another one of that name raises `lost-data`."""
    identities: Callable[[Json], list[str]] = claim_identities
    """Which data the live holder has. The record keeps the first. Empty if it does not say yet."""
    made_with: Ref | None = None
    """The workload whose creation also makes the holder, which dates one that is on no record."""


@dataclass(frozen=True, kw_only=True)
class Store:
    name: str
    """As it reads in a sentence: "the embedded PostgreSQL", "shard 0"."""
    copies: tuple[Copy, ...]
    spare: int = 0
    """How many copies it can lose and still have all its data."""
    refill: str = ""
    """What to do about the loss of a spare copy."""
    recover: str = ""
    """What to do about its loss, if `restore` does not bring it back."""
    set_up_by: tuple[Query, ...] = ()
    """Own objects that prepare an empty store when made. They are made again after its loss."""
    explained_by: tuple[HazardType, ...] = ()
    """Hazards that say more exactly how it moves. With one of them, `move-data` is not raised."""


@dataclass(frozen=True, kw_only=True)
class Retention:
    """How long something is kept. A lower amount raises `shorten-retention`."""

    what: str
    """As it reads in a sentence, and the same before and after a change."""
    amount: float
    """In any unit. Infinite if nothing is ever deleted."""
    written: str
    """The amount as the manifest's field takes it."""
    field: str
    outlasts_its_setting: bool = False
    """The data stays if the manifest stops naming it, so the record remembers the amount."""
    is_assumed: bool = False
    """Nothing sets it. It is this amount only if it never had another."""


@dataclass(frozen=True, kw_only=True)
class Default:
    """A field that the manifest leaves out, and whose default could switch a running system."""

    field: str
    value: str
    """The default, as the field takes it."""
    running: Callable[[Scene], str | None]
    """The value that keeps what runs. None if nothing does, or if the default keeps it."""
    effect: str
    """What the default would do to it, as a clause."""
    raises: tuple[HazardType, ...] = ()
    """What taking the default may raise. `changed-default` stands in for these, and names them."""


def place_in(pod: Json, container: Json, folder: str, parts: Iterable[str] = ()) -> dict[str, str]:
    """The place of a container's data folder. `pod` is the spec, with its claims as volumes.

    `parts` are folders inside it that hold the data, and that another mount could cover.
    """
    home = _behind(pod, container, folder)
    inside = {part: _behind(pod, container, f"{folder}/{part}") for part in parts}
    covered = {
        f"folder {part}": place
        for part, place in inside.items()
        if place != _behind(pod, container, folder, part)
    }
    return {"data folder": home} | covered


def _behind(pod: Json, container: Json, folder: str, below: str = "") -> str:
    """The volume that the container sees at this folder, and the path within that volume."""
    path = PurePosixPath(posixpath.normpath(folder))
    mounts = {
        PurePosixPath(one.get("mountPath", "")): one for one in container.get("volumeMounts") or ()
    }
    top = next((one for one in (path, *path.parents) if one in mounts), None)
    if top is None:
        return f"{path / below} on no volume"
    mount = mounts[top]
    start = mount.get("subPath") or mount.get("subPathExpr") or ""
    volume = named(pod.get("volumes"), mount.get("name", "")) or {}
    if claim := dig(volume, "persistentVolumeClaim", "claimName"):
        source = f"the claim {claim}"
    elif host_path := dig(volume, "hostPath", "path"):
        source = f"the node's {host_path}"
    else:
        source = f"the {next((key for key in volume if key != 'name'), 'volume')} {mount['name']}"
    return f"{PurePosixPath('/', start, path.relative_to(top), below)} of {source}"
