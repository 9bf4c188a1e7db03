"""The verbs that take an installation through steps."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, Unpack

from moorage.api.options import DEFAULT_TARGET, Changing, Locking, installed, options_of
from moorage.blueprint.operations import Operation
from moorage.components import component as registry
from moorage.errors import MoorageError
from moorage.loading import Source, load
from moorage.operations import declared
from moorage.operations import rollback as rolling_back
from moorage.operations import upgrade as upgrading
from moorage.operations import verify as verifying
from moorage.results import OperationReport, Plan, Result, Verification
from moorage.run.targets import Engines, Target


def verify(
    source: Source, target: Target = DEFAULT_TARGET, **shared: Unpack[Locking]
) -> list[Verification]:
    """Proves from inside the cluster that each works. A failed check is returned, not raised."""
    options = options_of(Locking, shared)
    engines, members = installed(source, target, options.progress)
    return verifying.verify(members, engines, options)


def upgrade(
    source: Source,
    target: Target = DEFAULT_TARGET,
    *,
    soak: float | None = None,
    confirm: Callable[[OperationReport], bool] | None = None,
    **shared: Unpack[Changing],
) -> OperationReport:
    """Steps from the live versions to the manifests'. Raises UpgradeFailed after a write.

    `soak` is the seconds that each step must stay healthy, in place of each kind's own.
    """
    options = options_of(Changing, shared)
    return upgrading.upgrade(
        load(source), Engines(target, options.progress), options, soak, confirm
    )


def rollback(
    source: Source,
    target: Target = DEFAULT_TARGET,
    *,
    to: int | None = None,
    wait: bool = True,
    confirm: Callable[[Plan], bool] | None = None,
    **shared: Unpack[Changing],
) -> Result:
    """Applies one installation's revision `to`, or the one before. Raises as `apply` does.

    A secret keeps its present value, unless that belongs to another login than the revision's.
    """
    options = options_of(Changing, shared, wait=wait)
    engines, members = installed(source, target, options.progress)
    if len(members) != 1:
        choices = " or ".join(f"--only {member.identity}" for member in members)
        raise MoorageError(f"a rollback is of one installation. Pass {choices}")
    return rolling_back.rollback(members[0], to, engines, options, confirm)


def list_operations(source: Source) -> dict[str, tuple[Operation[Any], ...]]:
    """By kind, those that `operate` can run for these manifests. Needs no cluster."""
    kinds = dict.fromkeys(manifest.kind for manifest in load(source))
    return {kind: registry.get(kind).load_operations() for kind in kinds}


def operate(
    source: Source,
    name: str,
    params: Mapping[str, Any] | None = None,
    target: Target = DEFAULT_TARGET,
    *,
    confirm: Callable[[OperationReport], bool] | None = None,
    **shared: Unpack[Changing],
) -> OperationReport:
    """Runs an operation that one manifest's kind declares. Raises OperationFailed after a write."""
    options, loaded = options_of(Changing, shared), load(source)
    engines, members = installed(loaded, target, options.progress)
    return declared.operate(members, name, params or {}, engines, options, loaded.notices, confirm)
