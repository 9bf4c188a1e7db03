"""The verbs that take an installation through steps."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from moorage.engines.base import DEFAULT_LOCK_TIMEOUT, DEFAULT_TIMEOUT, Options
from moorage.loading import Source, load
from moorage.results import (
    Progress,
    Upgrade,
    Verification,
    no_progress,
)
from moorage.run.targets import Engines, Target

if TYPE_CHECKING:
    pass

_DEFAULT = Target()


def verify(
    source: Source,
    target: Target = _DEFAULT,
    *,
    timeout: float = DEFAULT_TIMEOUT,
    lock_timeout: float = DEFAULT_LOCK_TIMEOUT,
    progress: Progress = no_progress,
) -> list[Verification]:
    """Proves from inside the cluster that each works. A failed check is returned, not raised."""
    from moorage.run import inspecting

    engines = Engines(target, progress)
    options = Options(timeout=timeout, lock_timeout=lock_timeout, progress=progress)
    return inspecting.verify(engines.members(load(source), facts_required=False), engines, options)


def upgrade(
    source: Source,
    target: Target = _DEFAULT,
    *,
    allow: Iterable[str] = (),
    soak: float | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    lock_timeout: float = DEFAULT_LOCK_TIMEOUT,
    confirm: Callable[[Upgrade], bool] | None = None,
    progress: Progress = no_progress,
) -> Upgrade:
    """Steps from the live versions to the manifests'. Raises UpgradeFailed after a write.

    `soak` is the seconds that each step must stay healthy, in place of each kind's own.
    """
    from moorage.run import upgrading

    options = Options(
        writing=True,
        allow=frozenset(allow),
        timeout=timeout,
        lock_timeout=lock_timeout,
        progress=progress,
    )
    return upgrading.upgrade(load(source), Engines(target, progress), options, soak, confirm)
