"""The Job that registers Temporal namespaces.

The chart's own cannot change a retention, takes only names that fit a container, and on 0.x goes
away with the schema Job.
"""

from __future__ import annotations

from moorage.blueprint import KubeObject
from moorage.components.shared import common
from moorage.components.temporal import admin_tools
from moorage.components.temporal.layout import Temporal
from moorage.components.temporal.spec import TemporalSpec
from moorage.components.temporal.storage import archival
from moorage.components.temporal.storage.stores import Store
from moorage.objects import digest

# Its arguments are pairs of a name and a retention, which is empty to leave it alone.
SCRIPT = """\
set -e
while [ "$#" -gt 0 ]; do
  if ! temporal operator namespace describe --namespace "$1" >/dev/null 2>&1; then
    temporal operator namespace create --namespace "$1" ${2:+--retention "$2"}
  elif [ -n "$2" ]; then
    temporal operator namespace update --namespace "$1" --retention "$2"
  fi
  shift 2
done
"""
# A namespace that exists gets no default. With only the state, it takes the default address.
_ARCHIVE = '  temporal operator namespace update --namespace "$1" {flags}\n  shift 2'


def script(spec: TemporalSpec) -> str:
    flags = " ".join(f"--{kind}-archival-state enabled" for kind in archival.uris(spec))
    return SCRIPT.replace("  shift 2", _ARCHIVE.format(flags=flags)) if flags else SCRIPT


def job(manifest: Temporal, database: Store) -> KubeObject | None:
    spec = manifest.spec
    if not spec.temporal_namespaces:
        return None
    container = {
        "name": "register",
        "command": ["sh", "-c", script(spec), "register"],
        "args": [
            word for one in spec.temporal_namespaces for word in (one.name, one.retention or "")
        ],
    }
    template = admin_tools.pod(manifest, "namespaces", container, "OnFailure")
    # A Job cannot be edited, so other work, or another database, gets another name.
    patched = (one.merge.get("spec") for one in spec.patches if one.target.kind.lower() == "job")
    work = [template, database.kind, database.name, *filter(None, patched)]
    name = f"{manifest.name}-namespaces-{digest(work)[:6]}"
    return common.kube_object(
        "batch/v1",
        "Job",
        common.metadata(manifest, name),
        spec={"backoffLimit": 100, "template": template},
    )
