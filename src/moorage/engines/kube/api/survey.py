"""Reads a fleet's objects with one request for each kind, in place of one for each installation."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection

from moorage.base.objects import Json, Query, Ref, labels_of
from moorage.engines.side_by_side import Answers
from moorage.errors import AccessDenied

SMALLEST_FLEET = 8
_NAME = "moorage.dev/name"
_MOST_NAMED = 100  # more would not fit the address of a request through every gateway


class Listing:
    """The objects of one kind that carry the name of an installation of the fleet."""

    def __init__(self, objects: list[Json]) -> None:
        self.by_ref = {Ref.of(obj): obj for obj in objects}
        self.by_installation: dict[str, list[Json]] = defaultdict(list)
        for obj in objects:
            self.by_installation[labels_of(obj)[_NAME]].append(obj)


class Survey:
    """It never looks again, so it serves one round of reading, and nothing that writes."""

    def __init__(self, names: Collection[str], find: Callable[..., list[Json]]) -> None:
        """`find` is that of a client which asks the server."""
        self._names = frozenset(names)
        self._find = find
        self._listings: Answers[Query, Listing | None] = Answers()
        self._present: Answers[Query, set[Ref] | None] = Answers()

    def get(self, ref: Ref) -> Json | None:
        """None is not "absent": the object may be there without our label."""
        listing = self._listing(ref)
        return listing.by_ref.get(ref) if listing else None

    def lacks(self, ref: Ref) -> bool:
        """Whether it is known not to exist, with or without our label."""
        everywhere = Query(ref.api_version, ref.kind)

        def read() -> set[Ref] | None:
            try:
                return set(map(Ref.of, self._find(everywhere, metadata_only=True)))
            except AccessDenied:
                return None

        present = self._present.get(everywhere, read)
        return present is not None and ref not in present

    def find(self, query: Query) -> list[Json] | None:
        """None if the answer may include objects that were not listed."""
        name = query.labels.get(_NAME, "")
        listing = self._listing(query) if name in self._names else None
        return list(filter(query.matches, listing.by_installation[name])) if listing else None

    def _listing(self, wanted: Ref | Query) -> Listing | None:
        if wanted.kind == "Secret":  # an auditor should never see us list those of a whole cluster
            return None
        everywhere = Query(wanted.api_version, wanted.kind)

        def read() -> Listing | None:
            are_few = len(self._names) <= _MOST_NAMED
            selector = f"{_NAME} in ({','.join(sorted(self._names))})" if are_few else _NAME
            try:
                return Listing(self._find(everywhere, selector=selector))
            except AccessDenied:  # rights to its namespace are enough to deploy an installation
                return None

        return self._listings.get(everywhere, read)
