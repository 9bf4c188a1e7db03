"""Ways to read the cluster with fewer requests. Each serves one round of looking."""

from __future__ import annotations

import contextlib
import time
from collections import defaultdict
from collections.abc import Hashable, Iterable
from email.utils import parsedate_to_datetime
from typing import Any

from moorage.base.objects import Json, Query, Ref, labels_of
from moorage.engines.kube.api.client import Client
from moorage.engines.kube.api.transport import ApiError
from moorage.engines.side_by_side import Answers
from moorage.errors import AccessDenied, MoorageError

_LOG_LINES = 2000


class CachedView:
    """Answers each query once, since many rules ask the same."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._answers: Answers[tuple[Query, bool], list[Json]] = Answers()
        self._logs: Answers[tuple[Ref, str], str] = Answers()
        self.once = Answers[Hashable, Any]().get
        """For what rules work out from its answers."""

    def find(self, query: Query, *, metadata_only: bool = False) -> list[Json]:
        return list(
            self._answers.get(
                (query, metadata_only),
                lambda: self._client.find(query, metadata_only=metadata_only),
            )
        )

    def now(self) -> float:
        date = self._client.transport.date
        return parsedate_to_datetime(date).timestamp() if date else time.time()

    def log(self, pod: Json, container: str) -> str:
        def read() -> str:
            try:
                return self._client.logs(Ref.of(pod), container, previous=False, lines=_LOG_LINES)
            except MoorageError:
                return ""

        return self._logs.get((Ref.of(pod), container), read)

    def objection(self, obj: Json) -> str:
        client, ref = self._client, Ref.of(obj)
        resource = client.resource(ref.api_version, ref.kind)
        try:
            client.try_create(obj)
        except ApiError as problem:
            # A 403 despite the right comes from a policy.
            if problem.is_rejection or (
                problem.status == 403
                and resource
                and client.may("create", ref.group, resource.plural, ref.namespace)
            ):
                return str(problem)
        return ""


class BulkReader:
    """Reads the objects of one kind that were applied with the same labels in one request."""

    def __init__(self, client: Client, applied: Iterable[Json]) -> None:
        self._client = client
        self._view = CachedView(client)
        alike: dict[Query, list[Json]] = defaultdict(list)
        for obj in applied:
            alike[_kind_of(Ref.of(obj))].append(obj)
        self._queries = {
            kind: Query(kind.api_version, kind.kind, kind.namespace, labels=labels)
            for kind, objects in alike.items()
            if len(objects) > 1 and (labels := _shared_labels(objects))
        }

    def get(self, ref: Ref) -> Json | None:
        if query := self._queries.get(_kind_of(ref)):
            with contextlib.suppress(AccessDenied):  # one may get without the right to list
                for obj in self._view.find(query):
                    if obj["metadata"]["name"] == ref.name:
                        return obj
        return self._client.get(ref)  # not listed is not absent: it may have lost a label


def _kind_of(ref: Ref) -> Query:
    return Query(ref.api_version, ref.kind, ref.namespace)


def _shared_labels(objects: list[Json]) -> dict[str, str]:
    """Without the one that every release's objects have."""
    first, *rest = map(labels_of, objects)
    return {
        key: value
        for key, value in first.items()
        if key != "app.kubernetes.io/managed-by"
        and isinstance(value, str)
        and all(other.get(key) == value for other in rest)
    }
