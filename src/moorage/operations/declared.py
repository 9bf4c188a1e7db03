"""`operate`: the operations that kinds declare."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from moorage.base import credentials
from moorage.base.notices import Notice, Position
from moorage.blueprint.member import RunMember
from moorage.blueprint.operations import Operation, Situation
from moorage.components import component as registry
from moorage.engines.base import Cursor, CursorNotes, Options
from moorage.errors import MoorageError
from moorage.manifest.tree import Origin, adopt
from moorage.manifest.validation import validate
from moorage.operations import preview, runner, steps
from moorage.operations.task import Cursors, Procedure, Task
from moorage.results import MOORAGE, OperationReport, Plan
from moorage.run.targets import Engines


def operate(
    members: Sequence[RunMember],
    name: str,
    params: Mapping[str, Any],
    engines: Engines,
    options: Options,
    notices: Sequence[Notice],
    confirm: runner.Confirm | None,
) -> OperationReport:
    member, operation = _meant(members, name)
    cluster = engines.needing_kube_engine(member, name)
    if not cluster.record_and_cursor(member.identity)[1]:
        found = engines.serving(member).outputs(member)  # raises unless it is installed
        if found.manager != MOORAGE:
            raise MoorageError(
                f"{member.identity} is managed by {found.manager}, which would undo it"
            )
    document = adopt({"params": dict(params)}, Origin(Position(f"operate {name}")))
    given = validate(document, "params", operation.params)
    stored = given.model_dump(mode="json", by_alias=True)
    for credential in credentials.found_in(stored):
        raise MoorageError(
            f"the parameter {credential.name} holds a credential, and parameters are stored "
            "as plain text. The operation should take the name of a Secret instead"
        )
    options = replace(options, cursor=Cursor(operation=name, params=stored))
    procedure = _Declared(name, [member], operation, given, options, notices, params=stored)
    return runner.run(procedure, engines, options, confirm)


def _meant(members: Sequence[RunMember], name: str) -> tuple[RunMember, Operation[Any]]:
    offered = [
        (member, operation)
        for member in members
        for operation in registry.get(member.manifest.kind).load_operations()
    ]
    found = [(member, operation) for member, operation in offered if operation.name == name]
    if not found:
        names = ", ".join(sorted({operation.name for _, operation in offered})) or "none"
        raise MoorageError(f"these manifests have no operation {name}. They have {names}")
    if len(found) > 1:
        choices = " or ".join(f"--only {member.identity}" for member, _ in found)
        raise MoorageError(f"{name} is an operation on one installation. Pass {choices}")
    return found[0]


@dataclass
class _Declared(Procedure):
    operation: Operation[Any]
    given: Any
    options: Options
    notices: Sequence[Notice]

    def tasks(self, engines: Engines, cursors: Cursors) -> Iterator[Task]:
        (member,) = self.members
        cursor = cursors.get(member)
        started = (*cursor.done, *filter(None, [cursor.step])) if cursor else ()
        situation = Situation(engines.cluster(member.place).view(), started)
        words = " ".join(
            [self.name, *(f"{key}={value}" for key, value in self.params.items() if value != "")]
        )
        notes = CursorNotes(
            risk=f"the operation `{words}` has not finished",
            advice=f"Run `moorage operate PATH {words}` again",
        )
        listed = list(self.operation.steps(member.manifest, self.given, situation))
        tasks = [replace(steps.task(member, step), notes=notes) for step in listed]
        if len({task.key for task in tasks}) < len(tasks):
            raise MoorageError(f"two steps of {self.name} have one title, and no `id` of their own")
        yield from tasks

    def plan(self, tasks: Sequence[Task], engines: Engines) -> Plan:
        return preview.plan(self.members, tasks, engines, self.options, self.notices)
