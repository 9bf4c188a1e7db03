"""What an installation on Azure consists of."""

from __future__ import annotations

from dataclasses import dataclass

from moorage.objects import Json


@dataclass(frozen=True, kw_only=True)
class AzureTemplate:
    """One ARM template, deployed as one deployment stack."""

    subscription_id: str
    resource_group: str
    location: str
    stack_name: str
    template: Json
