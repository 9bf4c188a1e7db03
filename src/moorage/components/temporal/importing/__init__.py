"""Guesses a manifest's fields from the values of a running temporal release."""

from __future__ import annotations

from collections.abc import Iterator

from moorage.base.notices import Notice
from moorage.components.shared.importing import Guess, Importer, Running
from moorage.components.temporal import versions


def _guess(running: Running) -> Iterator[Guess | Notice]:
    from moorage.components.temporal.importing import access, stores, workloads

    yield from stores.guess(running)
    yield from workloads.guess(running)
    yield from access.guess(running)


IMPORTER = Importer(
    guess=_guess,
    chart="temporal",
    repository=versions.REPOSITORY,
    # The last chart of each server minor from 1.22 on, since none may be skipped.
    older_charts=("0.35.0", "0.38.1", "0.44.0", "0.52.0", "0.55.0"),
)
