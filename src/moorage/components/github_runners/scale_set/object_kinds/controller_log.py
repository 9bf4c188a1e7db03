"""The controller tells why it fails in its log alone: it writes no event and no condition."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from moorage.base.objects import Ref
from moorage.base.units import moment

# An error lasts once it has come this often. A conflict or a passing fault of GitHub does not.
LASTING_TRIES = 3


@dataclass(frozen=True)
class Error:
    subject: tuple[str, str, str]
    """Kind, namespace and name."""
    time: float
    text: str


def errors(log: str) -> Iterator[Error]:
    """A line is JSON, or in the text format has the time first and JSON last, between tabs."""
    for line in log.splitlines():
        columns = line.split("\t")
        try:
            fields = json.loads(columns[-1])
            subject = (fields["controllerKind"], fields["namespace"], fields["name"])
            time = moment(fields.get("ts", columns[0]))
            yield Error(subject, time, " ".join(fields["error"].split()))
        except (ValueError, KeyError, TypeError):
            continue  # not the report of a failed reconciliation


def lasting(logged: Sequence[Error], ref: Ref, since: float | None, tries: int) -> str:
    """The latest error of an object, if it has had so many."""
    own = [
        error
        for error in logged
        if error.subject == (ref.kind, ref.namespace, ref.name)
        and (since is None or error.time >= since)
    ]
    return max(reversed(own), key=lambda error: error.time).text if len(own) >= tries else ""
