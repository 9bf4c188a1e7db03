"""How far a restore has come. It is kept in the cursor, so that the next run goes on."""

from __future__ import annotations

from dataclasses import asdict, dataclass, replace
from typing import Literal

from moorage.engines.base import Cursor, CursorNotes

NAME = "restore"
Phase = Literal["prepare", "stop", "load", "start"]


@dataclass(frozen=True)
class RestorePoint:
    step: Phase
    """The one to take next. Only at `load` may the data be neither the old nor the backup's."""
    folder: str
    is_new: bool
    """The restore found no installation, so there is no data of moorage's making to lose."""
    backup: str = ""
    replaced: str = ""
    """The copy of what was there before."""
    is_loaded: bool = False
    """At `load`: the data is whole and may be in use, so only what follows a load is left."""
    connects: bool = False
    """What consumes or writes outside is restored too, though the backup is another's."""

    @classmethod
    def of(cls, cursor: Cursor | None) -> RestorePoint | None:
        return cls(**cursor.notes.memory) if cursor and cursor.operation == NAME else None

    @property
    def notes(self) -> CursorNotes:
        notes = CursorNotes(memory=asdict(self), detail=self.backup and f"of {self.backup}")
        return notes.with_part_loaded() if self.step == "load" else notes

    @property
    def may_have_new_data(self) -> bool:
        return self.step == "start" or self.is_loaded

    def at(self, step: Phase) -> RestorePoint:
        return replace(self, step=step)
