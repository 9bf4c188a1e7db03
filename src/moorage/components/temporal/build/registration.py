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
from moorage.components.shared import common
from moorage.components.temporal.build import admin_tools
from moorage.components.temporal.layout import Temporal
from moorage.components.temporal.observed import pod_spec_of
from moorage.components.temporal.spec import TemporalSpec
from moorage.components.temporal.storage import archival
from moorage.components.temporal.storage.stores import Store

# Its arguments are pairs of a name and a retention, which is empty to leave it alone. A plan knows
# only what moorage has set. So each namespace notes that, and any longer one is not cut.
SCRIPT = """\
set -e
seconds() { echo "$found" | sed -n "s/.*\\"$1\\": *\\"\\([0-9]*\\).*/\\1/p"; }
while [ "$#" -gt 0 ]; do
  case $2 in
    *d) wanted=$((${2%d} * 86400)) ;;
    *h) wanted=$((${2%h} * 3600)) ;;
    *) wanted=259200 ;;
  esac
  note=moorage_retention=$wanted
  if ! found=$(temporal operator namespace describe --namespace "$1" -o json 2>/dev/null); then
    temporal operator namespace create --namespace "$1" --retention "${2:-72h}" --data "$note"
  elif [ -n "$2" ]; then
    kept=$(seconds workflowExecutionRetentionTtl)
    if [ "${kept:?}" -gt "$wanted" ] && [ "$kept" != "$(seconds moorage_retention)" ]; then
      echo "shorten-retention: the namespace $1 keeps workflows for $((kept / 3600))h, which no" \\
        "plan has compared with $2. Set its retention: $((kept / 3600))h and apply. You can" \\
        "shorten it from there" >&2
      exit 1
    fi
    temporal operator namespace update --namespace "$1" --retention "$2" --data "$note"
  fi
  shift 2
done
"""
_AT_CREATION = "3d"
# A namespace that exists gets no default. With only the state, it takes the default address.
_ARCHIVE = '  temporal operator namespace update --namespace "$1" {flags}\n  shift 2'


def script(spec: TemporalSpec) -> str:
    flags = " ".join(f"--{kind}-archival-state enabled" for kind in archival.uris(spec))
    return SCRIPT.replace("  shift 2", _ARCHIVE.format(flags=flags)) if flags else SCRIPT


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
    container = {
        "name": "register",
        "command": ["sh", "-c", script(spec), "register"],
        "args": [
            word
            for namespace in spec.temporal_namespaces
            for word in (namespace.name, namespace.retention or "")
        ],
    }
    template = admin_tools.pod(manifest, "namespaces", container, "OnFailure")
    # A Job cannot be edited, so other work, or another database, gets another name.
    patched = (
        patch.merge.get("spec") for patch in spec.patches if patch.target.kind.lower() == "job"
    )
    work = [template, database.kind, database.name, *filter(None, patched)]
    name = f"{manifest.name}-namespaces-{digest(work)[:6]}"
    return common.kube_object(
        "batch/v1",
        "Job",
        common.metadata(manifest, name),
        spec={"backoffLimit": 100, "template": template},
    )
