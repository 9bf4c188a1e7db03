"""Reads, and where a crash demands it mends, the Secrets in which Helm stores a release."""

from __future__ import annotations

import base64
import gzip
import json
import time
import zlib
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from moorage.base.objects import Json, Query, Ref, annotations_of, dig, labels_of, merge
from moorage.blueprint import LiveRelease
from moorage.charts.documents import read_objects
from moorage.charts.rendering import placed
from moorage.engines.base import MANAGED_BY
from moorage.engines.kube.api.client import Client
from moorage.engines.kube.state.copies import moved_objects
from moorage.errors import MoorageError

OWNER_LABEL = "moorage.dev/installation"


@dataclass(frozen=True)
class StoredRevision:
    secret: Json

    @property
    def number(self) -> int:
        version = labels_of(self.secret).get("version", "")
        if not version.isdecimal():
            raise self._damaged()
        return int(version)

    @property
    def uid(self) -> str:
        return str(self.secret["metadata"]["uid"])

    @property
    def status(self) -> str:
        return labels_of(self.secret).get("status", "unknown")

    @property
    def is_unfinished(self) -> bool:
        return self.status.startswith("pending") or self.status == "uninstalling"

    @property
    def age_seconds(self) -> float:
        return (
            time.time()
            - datetime.fromisoformat(self.secret["metadata"]["creationTimestamp"]).timestamp()
        )

    @cached_property
    def payload(self) -> Json:
        try:
            packed = base64.b64decode(base64.b64decode(self.secret["data"]["release"]))
            payload: Json = json.loads(gzip.decompress(packed))
            chart = payload["chart"]["metadata"]
            texts = (
                chart["name"],
                chart["version"],
                payload["namespace"],
                payload.get("manifest", ""),
            )
        except (KeyError, TypeError, ValueError, OSError, EOFError, zlib.error):
            raise self._damaged() from None
        if not all(isinstance(text, str) for text in texts):
            raise self._damaged()
        return payload

    def _damaged(self) -> MoorageError:
        ref = Ref.of(self.secret)
        return MoorageError(
            f"{ref} is not a readable Helm release. Delete it, which touches no workload, and run "
            f"again:\n  kubectl delete secret -n {ref.namespace} {ref.name}"
        )

    @property
    def is_copy(self) -> bool:
        """It was cloned from another namespace, where Helm would act on the original's objects."""
        return bool(self.payload["namespace"] != Ref.of(self.secret).namespace)

    @property
    def summary(self) -> LiveRelease:
        chart = self.payload["chart"]["metadata"]
        return LiveRelease(chart["name"], chart["version"], self.payload.get("config") or {})

    @cached_property
    def _manifest(self) -> list[Json]:
        return self._parsed(self.payload.get("manifest", ""))

    def _parsed(self, text: str) -> list[Json]:
        try:
            return read_objects(text, str(Ref.of(self.secret)))
        except MoorageError:
            raise self._damaged() from None

    def _placed(self, client: Client, objects: list[Json]) -> list[Json]:
        source, here = self.payload["namespace"], Ref.of(self.secret).namespace
        objects = [placed(obj, source, client.is_namespaced) for obj in objects]
        return moved_objects(objects, source, here) if self.is_copy else objects

    def objects(self, client: Client) -> list[Json]:
        return self._placed(client, self._manifest)

    def hooks(self, client: Client, *, without_jobs: bool = False) -> list[Json]:
        """Leaving the Jobs out spares parsing most of the text."""
        hooks = self.payload.get("hooks") or ()
        wanted = (
            hook for hook in hooks if not (without_jobs and dig(hook, "kind") in ("Job", "Pod"))
        )
        manifests = (dig(hook, "manifest", default="") for hook in wanted)
        return self._placed(client, self._parsed("\n---\n".join(manifests)))


@dataclass(frozen=True)
class ReleaseHistory:
    """A release's revisions that are not superseded, oldest first."""

    revisions: tuple[StoredRevision, ...]

    @property
    def latest(self) -> StoredRevision:
        return self.revisions[-1]

    @property
    def running(self) -> StoredRevision:
        """The last one that succeeded, if any did."""
        return next(
            (revision for revision in reversed(self.revisions) if revision.status == "deployed"),
            self.latest,
        )

    @property
    def owner(self) -> str:
        return labels_of(self.latest.secret).get(OWNER_LABEL, "")

    @property
    def manager(self) -> str:
        """The tool that a module of ours installed it with, if one did."""
        description: str = dig(self.running.payload, "info", "description", default="")
        return description.removeprefix(MANAGED_BY) if description.startswith(MANAGED_BY) else ""

    @property
    def is_copy(self) -> bool:
        return self.latest.is_copy

    @property
    def never_succeeded(self) -> bool:
        complete = len(self.revisions) == self.latest.number
        return complete and all(revision.status != "deployed" for revision in self.revisions)


def secrets_of(name: str, namespace: str) -> Query:
    return Query("v1", "Secret", namespace, labels={"owner": "helm", "name": name})


def read_history(client: Client, name: str, namespace: str) -> ReleaseHistory | None:
    stored = client.find(secrets_of(name, namespace), selector="status!=superseded")
    found = map(StoredRevision, stored)
    revisions = tuple(sorted(found, key=lambda one: one.number))
    return ReleaseHistory(revisions) if revisions else None


def mark_failed(client: Client, revision: StoredRevision) -> None:
    """Frees a release from a killed Helm. Unlike a rollback, this touches no workload."""
    description = "The run that made this revision did not finish"
    _mark(client, revision, {"status": "failed", "description": description})


def supersede_earlier(client: Client, history: ReleaseHistory) -> None:
    """Helm only logs it when it fails to do this, and leaves two revisions deployed."""
    for revision in history.revisions[:-1]:
        if revision.status == "deployed":
            _mark(client, revision, {"status": "superseded"})


def _mark(client: Client, revision: StoredRevision, info: Json) -> None:
    payload = json.dumps(merge(revision.payload, {"info": info})).encode()
    packed = base64.b64encode(base64.b64encode(gzip.compress(payload))).decode()
    metadata = {
        "resourceVersion": revision.secret["metadata"]["resourceVersion"],
        "labels": {"status": info["status"]},
    }
    client.patch(Ref.of(revision.secret), {"metadata": metadata, "data": {"release": packed}})


def as_helm_applies(obj: Json, release: str, namespace: str) -> Json:
    metadata = {
        "labels": {"app.kubernetes.io/managed-by": "Helm"},
        "annotations": {
            "meta.helm.sh/release-name": release,
            "meta.helm.sh/release-namespace": namespace,
        },
    }
    return merge(obj, {"metadata": metadata})


def release_of(live: Json) -> tuple[str, str] | None:
    """The name and namespace of the release that an object says it belongs to."""
    annotations = annotations_of(live)
    name = annotations.get("meta.helm.sh/release-name")
    return (name, annotations.get("meta.helm.sh/release-namespace", "")) if name else None


def belongs_to(live: Json, release: Ref) -> bool:
    return release_of(live) == (release.name, release.namespace)


def is_kept_by_helm(obj: Json) -> bool:
    return bool(dig(obj, "metadata", "annotations", "helm.sh/resource-policy") == "keep")
