"""The Job that registers Temporal namespaces.

The chart's own cannot change a retention, takes only names that fit a container, and on 0.x goes
away with the schema Job.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from moorage.base.objects import Json, Query, dig, digest, matching, named
from moorage.blueprint import KubeObject
from moorage.blueprint.data import Retention
from moorage.components.shared import script_jobs
from moorage.components.temporal import programs
from moorage.components.temporal.build import admin_tools
from moorage.components.temporal.layout import Temporal
from moorage.components.temporal.observed import pod_spec_of
from moorage.components.temporal.storage import archival
from moorage.components.temporal.storage.stores import Store

_AT_CREATION = "3d"


def retentions(objects: Sequence[Json]) -> Iterator[Retention]:
    """Those that the Jobs among these objects set."""
    for obj in matching(objects, [Query("batch/v1", "Job")]):
        words = dig(named(pod_spec_of(obj)["containers"], "register"), "args", default=[])
        for name, given in zip(words[::2], words[1::2], strict=False):
            if found := re.fullmatch(r"([0-9]+)([dh])", given or _AT_CREATION):
                yield Retention(
                    what=f"the closed workflows of the namespace {name}",
                    amount=int(found[1]) * (24 if found[2] == "d" else 1),
                    written=found[0],
                    field=f"spec.temporalNamespaces[{words[::2].index(name)}].retention",
                    outlasts_its_setting=True,
                    is_assumed=not given,
                )


def job(manifest: Temporal, database: Store) -> KubeObject | None:
    spec = manifest.spec
    if not spec.temporal_namespaces:
        return None
    flags = " ".join(f"--{kind}-archival-state enabled" for kind in archival.uris(spec))
    container = {
        "name": "register",
        "command": script_jobs.command(programs, "register.sh"),
        "env": [{"name": "ARCHIVAL", "value": flags}] if flags else [],
        "args": [
            word
            for namespace in spec.temporal_namespaces
            for word in (namespace.name, namespace.retention or "")
        ],
    }
    template = admin_tools.pod(manifest, "namespaces", container, is_restarted=True)
    # A Job cannot be edited, so other work, or another database, gets another name.
    patched = (
        patch.merge.get("spec") for patch in spec.patches if patch.target.kind.lower() == "job"
    )
    work = [template, database.kind, database.name, *filter(None, patched)]
    name = f"{manifest.name}-namespaces-{digest(work)[:6]}"
    return script_jobs.job(manifest, name, template, backoffLimit=100)
