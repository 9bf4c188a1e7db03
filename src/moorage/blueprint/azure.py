"""What an installation on Azure consists of, and what its rules are shown."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from moorage.base.notices import Notice
from moorage.base.objects import Json, Ref
from moorage.blueprint.rules import Finding, Health

# Azure allows no slash in the name of a tag.
OWNER_TAG = "moorage-installation"


def is_expression(text: str) -> bool:
    return text.startswith("[") and text.endswith("]") and not text.startswith("[[")


def literal(value: Any) -> Any:
    """Only text that also ends in a bracket is read as code, and only there is `[[` undone."""
    looks_like_code = isinstance(value, str) and value.startswith("[") and value.endswith("]")
    return f"[{value}" if looks_like_code else value


def type_of(resource_id: str) -> str:
    """Such as `Microsoft.App/jobs`. Azure does not keep the case of an id, so compare loosely."""
    provider, *steps = resource_id.rpartition("/providers/")[2].split("/")
    return "/".join((provider, *steps[::2]))


def name_of(resource_id: str) -> str:
    return resource_id.rpartition("/")[2]


def ref_of(resource_id: str) -> Ref:
    return Ref("azure/v1", type_of(resource_id), name_of(resource_id))


def same(one: str | None, other: str | None) -> bool:
    """For ids, types and locations, which Azure spells as it likes ("West Europe")."""
    return (one or "").lower().replace(" ", "") == (other or "").lower().replace(" ", "")


class AzureView(Protocol):
    """Read-only access to Azure. Raises AccessDenied rather than pretend."""

    def resource(self, resource_id: str, api_version: str) -> Json | None: ...

    def executions(self, job_id: str) -> list[Json]:
        """Those of a Container Apps job. Empty if there is no such job."""
        ...

    def query(self, workspace_id: str, text: str, days: int) -> list[dict[str, Any]]:
        """The rows of a KQL query over the last days. The id is the workspace's resource id."""
        ...


class WebApi(Protocol):
    """Read-only access to a JSON API outside Azure."""

    def get(self, path: str) -> Any:
        """None for what does not exist. Raises MoorageError for any other failure."""
        ...


@dataclass(frozen=True)
class OutsideApi:
    """An API that rules may read when the user has a token for it."""

    url: str
    token_variable: str
    """An environment variable of the moorage process."""
    headers: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class AzureScene:
    """One stack as it is, and what the run would do to it."""

    azure: AzureView
    leaving: Sequence[str] = ()
    """The ids of the resources that the run deletes."""
    outside: WebApi | None = None
    """None without a token."""
    destroying: bool = False


AzureRule = Callable[[AzureScene], Iterable[Finding]]


@dataclass(frozen=True)
class Table:
    title: str
    rows: list[dict[str, Any]]


Report = Callable[[AzureScene], Iterable[Table | Notice]]


@dataclass(frozen=True)
class AzureResource:
    """One resource that the template makes."""

    id: str
    body: Json
    """As the template declares it, expressions included."""


@dataclass(frozen=True)
class DataType:
    """A type of resource that holds data."""

    type: str
    api_version: str
    settings: tuple[str, ...]
    """Its writable properties, which `destroy` carries over so as to keep it unchanged."""


@dataclass(frozen=True)
class Remedy:
    """A deployment error that is worth another try."""

    marker: str
    """A part of the error's text."""
    advice: str
    """For when the error stays."""
    remove: tuple[AzureResource, ...] = ()
    """What to delete before the next try. These hold no data."""


@dataclass(frozen=True, kw_only=True)
class AzureTemplate:
    """One ARM template, deployed as one deployment stack."""

    subscription_id: str
    resource_group: str
    location: str
    """Of the resource group, should it have to be made."""
    stack_name: str
    template: Json
    """Takes no parameters and holds no secret. Its outputs are the blueprint's."""
    tags: Mapping[str, str] = field(default_factory=dict)
    """For the stack. They include `OWNER_TAG`."""
    resources: tuple[AzureResource, ...] = ()
    """All that the stack will hold, with those of nested deployments in place of these."""
    data_types: tuple[DataType, ...] = ()
    """Resource types whose removal loses data. `destroy` keeps them unless told otherwise."""
    rules: tuple[AzureRule, ...] = ()
    reports: tuple[Report, ...] = ()
    """For `status`. One that fails becomes a warning, and the others are still shown."""
    proofs: tuple[Callable[[AzureScene], Iterable[tuple[str, Health]]], ...] = ()
    """For `verify`: each title with what the platform shows. `waiting` means nothing yet."""
    outside: OutsideApi | None = None
    remedies: tuple[Remedy, ...] = ()
