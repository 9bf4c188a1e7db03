"""One subscription through the official SDKs, as plain dicts and our own errors."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterator, Mapping
from datetime import timedelta
from functools import cached_property
from typing import TYPE_CHECKING, Any

from azure.core.credentials import TokenCredential
from azure.core.exceptions import AzureError, ClientAuthenticationError, HttpResponseError
from azure.core.polling import LROPoller
from azure.mgmt.resource.deploymentstacks import DeploymentStacksClient
from azure.mgmt.resource.resources import ResourceManagementClient

from moorage.base.objects import Json, dig
from moorage.blueprint.azure import AzureResource, AzureTemplate, name_of
from moorage.engines.azure.access import AzureAccess
from moorage.errors import AccessDenied, MoorageError

if TYPE_CHECKING:
    from azure.mgmt.appcontainers import ContainerAppsAPIClient

_WORKSPACE_API = "2023-09-01"


class NotFound(MoorageError):
    """The resource, or its group, does not exist."""


def causes(error: Json | None) -> list[str]:
    """The innermost messages. The outer ones only say that a deployment failed."""
    if not error:
        return []
    inner = [cause for detail in error.get("details") or () for cause in causes(detail)]
    return inner or [f"{error.get('code')}: {error.get('message')}"]


def _explained(problem: HttpResponseError) -> tuple[str, str]:
    """The error's code, and its causes."""
    body = None
    with contextlib.suppress(ValueError, AttributeError, AzureError):
        body = problem.response.json()  # type: ignore[union-attr]
    error = dig(body, "error") or dig(body, "properties", "error")
    if not isinstance(error, dict):
        return "", problem.message
    return error.get("code", ""), "; ".join(causes(error))


@contextlib.contextmanager
def translated(doing: str) -> Iterator[None]:
    try:
        yield
    except ClientAuthenticationError as problem:
        raise MoorageError(
            "cannot sign in to Azure. Run `az login`, or set AZURE_CLIENT_ID, AZURE_TENANT_ID and "
            f"a secret or federated token. {problem.message}"
        ) from None
    except HttpResponseError as problem:
        code, cause = _explained(problem)
        if problem.status_code == 403:
            raise AccessDenied(f"cannot {doing}: {cause}") from None
        is_absent = problem.status_code == 404 and code != "SubscriptionNotFound"
        raise (NotFound if is_absent else MoorageError)(f"cannot {doing}: {cause}") from None
    except AzureError as problem:
        raise MoorageError(f"cannot {doing}: no answer from Azure: {problem.message}") from None


def _stack_body(template: Json, tags: Mapping[str, str]) -> Json:
    return {
        "tags": dict(tags),
        "properties": {
            "template": template,
            "actionOnUnmanage": {"resources": "delete", "resourceGroups": "detach"},
            "denySettings": {"mode": "none"},
        },
    }


class Client:
    """Also the AzureView that rules are shown."""

    def __init__(self, access: AzureAccess, credential: TokenCredential, subscription: str) -> None:
        self.access = access
        self._credential = credential
        self._arguments: dict[str, Any] = {
            "credential": credential,
            "subscription_id": subscription,
            "base_url": access.resource_manager_url,
            "polling_interval": access.poll_seconds,
            **access.client_options,
        }
        self._stacks = DeploymentStacksClient(**self._arguments).deployment_stacks
        self._resources = ResourceManagementClient(**self._arguments)
        self._making_group = threading.Lock()

    @cached_property
    def _container_apps(self) -> ContainerAppsAPIClient:
        from azure.mgmt.appcontainers import ContainerAppsAPIClient

        return ContainerAppsAPIClient(**self._arguments)

    def resource(self, resource_id: str, api_version: str) -> Json | None:
        with contextlib.suppress(NotFound), translated(f"read {resource_id}"):
            path = resource_id.lstrip("/")
            return self._resources.resources.get_by_id(path, api_version=api_version).as_dict()
        return None

    def executions(self, job_id: str) -> list[Json]:
        group, name = job_id.split("/")[4], name_of(job_id)
        with contextlib.suppress(NotFound), translated(f"list the executions of {name}"):
            return [one.as_dict() for one in self._container_apps.jobs_executions.list(group, name)]
        return []

    def query(self, workspace_id: str, text: str, days: int) -> list[dict[str, Any]]:
        from azure.monitor.query import LogsQueryClient, LogsQueryResult

        doing = f"query the workspace {name_of(workspace_id)}"
        workspace = self.resource(workspace_id, _WORKSPACE_API)
        if workspace is None:
            raise MoorageError(f"cannot {doing}: it does not exist")
        options = {"endpoint": self.access.logs_url, **self.access.client_options}
        with translated(doing), LogsQueryClient(self._credential, **options) as logs:
            customer = workspace["properties"]["customerId"]
            result = logs.query_workspace(customer, text, timespan=timedelta(days=days))
        if not isinstance(result, LogsQueryResult):
            raise MoorageError(f"cannot {doing}: Azure gave only a part of the result")
        table = result.tables[0]
        return [dict(zip(table.columns, row, strict=True)) for row in table.rows]

    def has_group(self, stack: AzureTemplate) -> bool:
        with contextlib.suppress(NotFound), translated(f"read the group {stack.resource_group}"):
            self._resources.resource_groups.get(stack.resource_group)
            return True
        return False

    def ensure_group(self, stack: AzureTemplate) -> None:
        # Writing a group that exists would wipe its tags.
        with self._making_group, translated(f"create the group {stack.resource_group}"):
            if not self.has_group(stack):
                body: Any = {"location": stack.location}
                self._resources.resource_groups.create_or_update(stack.resource_group, body)

    def stack(self, stack: AzureTemplate) -> Json | None:
        with contextlib.suppress(NotFound), translated(f"read the stack {stack.stack_name}"):
            found = self._stacks.get_at_resource_group(stack.resource_group, stack.stack_name)
            return found.as_dict()
        return None

    def deployed_template(self, stack: AzureTemplate) -> Json | None:
        """None where Azure does not give it: exporting takes more than the right to read."""
        with contextlib.suppress(NotFound, AccessDenied), translated("export the stack's template"):
            export = self._stacks.export_template_at_resource_group
            return export(stack.resource_group, stack.stack_name).template
        return None

    def validate(self, stack: AzureTemplate) -> None:
        with translated("deploy the template"):
            result = self._stacks.begin_validate_stack_at_resource_group(
                stack.resource_group, stack.stack_name, _stack_body(stack.template, stack.tags)
            ).result()
        if found := causes(result.as_dict().get("error")):
            raise MoorageError(f"cannot deploy the template: {'; '.join(found)}")

    def deploy(
        self, stack: AzureTemplate, template: Json, tags: Mapping[str, str], *, follow: bool = True
    ) -> LROPoller[Any]:
        with translated(f"deploy the stack {stack.stack_name}"):
            return self._stacks.begin_create_or_update_at_resource_group(
                stack.resource_group, stack.stack_name, _stack_body(template, tags), polling=follow
            )

    def delete_stack(self, stack: AzureTemplate) -> LROPoller[None]:
        with translated(f"delete the stack {stack.stack_name}"):
            # Without these, Azure deletes the stack and leaves its resources running.
            poller: LROPoller[None] = self._stacks.begin_delete_at_resource_group(
                stack.resource_group,
                stack.stack_name,
                unmanage_action_resources="delete",
                unmanage_action_resource_groups="detach",
            )
        return poller

    def delete(self, resource: AzureResource) -> None:
        with contextlib.suppress(NotFound), translated(f"delete {resource.id}"):
            self._resources.resources.begin_delete_by_id(
                resource.id.lstrip("/"), api_version=resource.body["apiVersion"]
            ).result()
