"""What Ceph's health checks mean, as Rook copies them to the CephCluster once a minute.

The overall health does not tell: a total outage is only HEALTH_WARN, and a muted check is left out
of it, though it stays listed.
"""

from __future__ import annotations

import re

from moorage.base.objects import Json, dig
from moorage.base.units import moment

UNAVAILABLE = "PG_AVAILABILITY"
BLOCKED = "SLOW_OPS"  # requests have waited for half a minute
DEGRADED = frozenset({UNAVAILABLE, "PG_DEGRADED", "OSD_DOWN", "MON_DOWN"})
"""Under these, stopping one more daemon can stop Ceph."""
_PEERING_SECONDS = 120


def checks(cluster: Json) -> Json:
    details: Json = dig(cluster, "status", "ceph", "details", default={})
    return details


def errors(cluster: Json) -> set[str]:
    """The names of the checks that are worse than a warning, muted or not."""
    found = checks(cluster)
    return {name for name in found if dig(found, name, "severity") != "HEALTH_WARN"}


def summary(cluster: Json) -> str:
    found = checks(cluster)
    lines = [f"{name}: {dig(found, name, 'message')}" for name in sorted(found)]
    return "; ".join([dig(cluster, "status", "ceph", "health", default=""), *lines])


def has_outage(cluster: Json) -> bool:
    """Whether placement groups do not serve, for another reason than ordinary peering."""
    return UNAVAILABLE in checks(cluster) and not _is_passing(cluster)


def _is_passing(cluster: Json) -> bool:
    """Groups peer for some seconds whenever an OSD comes or goes, and a reading may catch that."""
    found = checks(cluster)
    message = dig(found, UNAVAILABLE, "message", default="")
    counts = {state: int(count) for count, state in re.findall(r"(\d+) pgs? (\w+)", message)}
    if counts.keys() - {"inactive"} != {"peering"} or BLOCKED in found:
        return False
    if _has_just_changed(cluster):
        return True
    # Rook dates only the overall health, so beside another warning this one may still be new.
    return len(found) > 1 and counts.get("inactive", 0) <= counts["peering"]


def _has_just_changed(cluster: Json) -> bool:
    changed, read = (dig(cluster, "status", "ceph", key) for key in ("lastChanged", "lastChecked"))
    return bool(changed and read) and moment(read) - moment(changed) < _PEERING_SECONDS
