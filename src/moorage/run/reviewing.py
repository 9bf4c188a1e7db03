"""The digest of a plan, by which an apply is held to what was reviewed."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from moorage.base import credentials
from moorage.base.objects import Json, digest
from moorage.blueprint import FromEnv, ManagedSecret, general_hazards
from moorage.blueprint.member import RunMember
from moorage.engines.snapshot import Snapshot
from moorage.errors import MoorageError
from moorage.results import InstallationPlan

_LENGTH = 32


def digest_of(members: Sequence[RunMember], plans: Sequence[InstallationPlan]) -> str:
    """Of what is asked for, what was found, and the hazards, allowed or not.

    No secret goes into it, nor the order or place of the files, nor a context's name.
    """
    parts = (digest(_reviewed(*pair)) for pair in zip(members, plans, strict=True))
    return digest(sorted(parts))[:_LENGTH]


def _reviewed(member: RunMember, plan: InstallationPlan) -> Json:
    snapshot = Snapshot.of(member)
    wanted = [*member.blueprint.namespaces, *snapshot.resources, snapshot.azure]
    # A hazard's text may count what runs at that moment. Only a run that writes is `unchecked`.
    hazards = {(one.name, str(one.subject)) for one in (*plan.refused, *plan.allowed)}
    return {
        "identity": vars(member.identity),
        # Only a manifest with flaws can hold a credential, and that one can only be destroyed.
        "wanted": credentials.shown(wanted, "") if member.blueprint.manifest_errors else wanted,
        "secrets": sorted(_sources(member)),
        "live_facts": sorted(plan.live_facts),
        "hazards": sorted(
            hazard for hazard in hazards if hazard[0] != general_hazards.UNCHECKED.name
        ),
    }


def _sources(member: RunMember) -> Iterator[tuple[str, ...]]:
    """Where each value of its Secrets comes from. A file's path differs between machines."""
    for secret in (
        resource for resource in member.blueprint.resources() if isinstance(resource, ManagedSecret)
    ):
        for key, source in secret.data.items():
            detail = source.name if isinstance(source, FromEnv) else ""
            plain = source if isinstance(source, str) else ""
            yield str(secret.ref), key, type(source).__name__, detail or plain


def checked(expect: str | None) -> str:
    """Empty for None alone: a variable that a script left unset must not turn the check off."""
    if expect is not None and not re.fullmatch(f"[0-9a-f]{{{_LENGTH}}}", expect):
        raise MoorageError(
            f"--expect takes the digest that `moorage plan` gives: {_LENGTH} hexadecimal digits"
        )
    return expect or ""
