"""One manifest of a run, as engines and exports get it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from moorage.base.notices import Notice
from moorage.blueprint import Blueprint, Identity

if TYPE_CHECKING:
    from moorage.manifest.envelope import Manifest


@dataclass(frozen=True, eq=False)
class RunMember:
    """Members hash by identity, so they can key a dict."""

    manifest: Manifest[Any]
    blueprint: Blueprint
    place: str
    """The cluster it goes to. Only members of one place can need or disturb each other."""
    notices: tuple[Notice, ...]
    after: tuple[RunMember, ...] = ()

    @property
    def identity(self) -> Identity:
        return self.blueprint.identity

    @property
    def scope(self) -> str:
        """The cluster or cloud account in which its identity is unique."""
        return self.blueprint.cloud_account or self.place
