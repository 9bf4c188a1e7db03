"""The record: one ConfigMap that lists what an installation owns. It is an ApplySet parent."""

from __future__ import annotations

import base64
import hashlib
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Literal

from moorage.base.credentials import shown
from moorage.base.objects import Json, Query, Ref, compact, dig, labels_of
from moorage.blueprint import Identity
from moorage.blueprint.data import Retention
from moorage.engines.base import Cursor
from moorage.engines.kube.state.journal import JournalEntry
from moorage.results import MOORAGE

PART_OF = "applyset.kubernetes.io/part-of"
PULUMI = "Pulumi"
"""As `applied_by`, for what `--engine pulumi` deployed."""
RECORDS = Query("v1", "ConfigMap", labels={"moorage.dev/record": "true"})


@dataclass(frozen=True)
class ObjectEntry:
    stage: int
    keep: bool = False
    digest: str = ""
    """Of what was last applied in full. Empty while a change is under way."""
    release: str = ""
    """For an object that an uninstalled release of this name left behind."""


@dataclass(frozen=True)
class ReleaseEntry:
    stage: int
    objects: tuple[Ref, ...] = ()
    """All that it may have made, a killed revision's objects included."""
    hooks: tuple[Ref, ...] = ()
    inputs: str = ""
    """A digest of the chart and values last applied. Empty while a change is under way."""
    revision_uid: str = ""
    """Of its Secret. A number would fit a release that was installed again by hand, too."""
    started: int = 0
    """The newest revision that a run of ours set out to make."""
    dead_values: tuple[tuple[str, str, str], ...] = ()


@dataclass(frozen=True, kw_only=True)
class Record:
    identity: Identity
    state: Literal["applying", "applied", "destroying", "kept", "copied", "rebuilt"]
    """The last two are never stored: it was found in a copy of its namespace, or was lost and
    has been worked out from labels."""
    objects: dict[Ref, ObjectEntry] = field(default_factory=dict)
    releases: dict[str, ReleaseEntry] = field(default_factory=dict)
    volumes: tuple[Query, ...] = ()
    remembered: tuple[Json, ...] = ()
    holders: dict[Ref, str] = field(default_factory=dict)
    """Which data each claim or other holder had when an apply last saw it."""
    retentions: tuple[Retention, ...] = ()
    """Those of data that stays when the manifest stops naming it."""
    revisions: dict[str, str] = field(default_factory=dict)
    """The secret revisions that were applied, for those who may not read Secrets."""
    needs: tuple[Ref, ...] = ()
    """What it refers to and does not own, so that others do not delete that."""
    copied_from: str = ""
    """The namespace that it was cloned from, until an apply has made the clone its own."""
    outputs: Json = field(default_factory=dict)
    manifest: Json = field(default_factory=dict)
    """This and `outputs` are of the last apply that succeeded; before any has, of the first."""
    applied_by: str = field(default="", compare=False)
    applied_at: str = field(default="", compare=False)
    applying: JournalEntry | None = None
    """The apply that is under way, or that did not finish."""
    journal: tuple[JournalEntry, ...] = field(default=(), compare=False)
    """The last applies that succeeded, oldest first."""
    cursor_of_format_2: Cursor | None = None
    """The next write moves it into an object of its own."""

    @property
    def manager(self) -> str:
        return PULUMI if self.applied_by == PULUMI else MOORAGE

    @property
    def environment(self) -> str | None:
        """None if it holds no manifest."""
        return dig(self.manifest, "metadata", "env", default="") if self.manifest else None


def record_ref(identity: Identity) -> Ref:
    name = f"moorage-{identity.kind.removeprefix('Kubernetes').lower()}-{identity.name}"
    return Ref("v1", "ConfigMap", name, identity.namespace)


def applyset_id(identity: Identity) -> str:
    ref = record_ref(identity)
    sha = hashlib.sha256(f"{ref.name}.{ref.namespace}.ConfigMap.".encode()).digest()
    return f"applyset-{base64.urlsafe_b64encode(sha).decode().rstrip('=')}-v1"


def identity_labels(identity: Identity) -> dict[str, str]:
    return {"moorage.dev/kind": identity.kind, "moorage.dev/name": identity.name}


def identity_of(config_map: Json) -> Identity:
    """From the metadata of a record, or of another object with our labels."""
    labels = labels_of(config_map)
    namespace = config_map["metadata"]["namespace"]
    return Identity(
        labels.get("moorage.dev/kind", ""), namespace, labels.get("moorage.dev/name", "")
    )


def memory_of(obj: Json, public: Collection[str]) -> Json:
    """What the record keeps of an object that rules may need after it is gone."""
    metadata = {key: obj["metadata"].get(key) for key in ("name", "namespace", "labels")}
    whole = {key: value for key, value in obj.items() if key != "status"}
    memory: Json = shown(whole, "", public=public)
    return memory | {"metadata": compact(metadata)}
