"""The azure engine, as `engines/base.py` defines one."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache

from azure.core.credentials import TokenCredential

from moorage.base import environment
from moorage.blueprint.azure import AzureTemplate
from moorage.blueprint.member import RunMember
from moorage.engines.azure import status
from moorage.engines.azure.access import AzureAccess
from moorage.engines.azure.client import Client, translated
from moorage.engines.azure.observation import KEPT, Observation
from moorage.engines.azure.work import plan_work
from moorage.engines.base import Options, Work
from moorage.errors import MoorageError
from moorage.results import Installation


def _default_credential() -> TokenCredential:
    if environment.is_offline():
        raise MoorageError("this command must sign in to Azure, and MOORAGE_OFFLINE is set")
    from azure.identity import DefaultAzureCredential

    return DefaultAzureCredential()


class AzureEngine:
    def __init__(self, access: AzureAccess) -> None:
        credential = access.credential or _default_credential()
        self._clients = cache(lambda subscription: Client(access, credential, subscription))

    def _client(self, member: RunMember) -> Client:
        assert member.blueprint.azure is not None
        return self._clients(member.blueprint.azure.subscription_id)

    def plan_apply(self, members: Sequence[RunMember], options: Options) -> Work:
        return plan_work(self._client, members, options, destroying=False)

    def plan_destroy(self, members: Sequence[RunMember], options: Options) -> Work:
        return plan_work(self._client, members, options, destroying=True)

    def delete_stack(self, stack: AzureTemplate) -> None:
        """With all that it holds, and with no check: for another tool that has decided to."""
        client = self._clients(stack.subscription_id)
        if client.stack(stack):
            with translated(f"delete the stack {stack.stack_name}"):
                client.delete_stack(stack).result()

    def _installed(self, member: RunMember) -> Observation:
        observed = Observation(self._client(member), member)
        if observed.stack is None:
            where = f"resource group {observed.wanted.resource_group} of {observed.target}"
            raise MoorageError(
                f"{member.identity} is not installed in {where}. `moorage apply` installs it"
            )
        return observed

    def outputs(self, member: RunMember) -> Installation:
        observed = self._installed(member)
        if observed.content == KEPT:
            raise MoorageError(f"{member.identity} was destroyed, and only its data is left")
        return status.summary(observed)

    def status(self, member: RunMember) -> Installation:
        return status.status(self._installed(member))
