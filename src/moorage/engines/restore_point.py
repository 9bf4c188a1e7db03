"""How far a restore has come. It is kept in the record's cursor, so that the next run goes on."""

from __future__ import annotations

from dataclasses import asdict, dataclass, replace
from typing import Literal, get_args

from moorage.engines.base import Cursor

Step = Literal["prepare", "stop", "load", "start"]
_STEPS: tuple[Step, ...] = get_args(Step)
_TITLES = {
    "prepare": "check the backup",
    "stop": "stop, and keep a copy",
    "load": "load the backup",
    "start": "start and verify",
}


@dataclass(frozen=True)
class RestorePoint:
    step: Step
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
        if not cursor or cursor.operation != "restore":
            return None
        # Before a cursor said so, a load left nothing out.
        return cls(**{"connects": cursor.fields["step"] == "start"} | cursor.fields)

    @property
    def cursor(self) -> Cursor:
        position = f"{_STEPS.index(self.step) + 1} of {len(_STEPS)}"
        return Cursor(_TITLES[self.step], asdict(self), 0, "", position, "restore")

    @property
    def may_have_new_data(self) -> bool:
        return self.step == "start" or self.is_loaded

    def at(self, step: Step) -> RestorePoint:
        return replace(self, step=step)
