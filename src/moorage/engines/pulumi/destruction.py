"""Destroys installations' stacks, within the kube engine's guard and order."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from moorage.engines.base import Options
from moorage.engines.kube.cluster import Cluster
from moorage.engines.kube.destroy_work import DestroyWork
from moorage.engines.kube.destroying import Demolition
from moorage.engines.pulumi import stacks
from moorage.engines.pulumi.stacks import StackName, Workspace
from moorage.stack import Member


class Destruction(DestroyWork):
    def __init__(
        self,
        cluster: Cluster,
        workspace: Workspace,
        names: Mapping[Member, StackName],
        options: Options,
    ) -> None:
        self._workspace = workspace
        self._names = names
        super().__init__(cluster, list(names), options, remove_first=self._destroy_stack)

    def _survey(self, member: Member) -> Demolition | None:
        """An empty stack knows nothing of the kept data, so a record in the cluster takes over."""
        found = super()._survey(member)
        return replace(found, has_record=True) if found else None

    def _destroy_stack(self, member: Member) -> None:
        with self._workspace.open(self._names[member]) as stack:
            if stack:
                stacks.unprotect(stack)
                stack.workspace.program = None  # a destroy needs none, and older CLIs take none
                stack.destroy()
