"""What a restore makes of the definitions in a backup."""

from __future__ import annotations

import base64
import json
from collections.abc import Iterable

from moorage.blueprint.backups import Backup, Connection, Contents
from moorage.components.clickhouse.server.backups import keepers, outside
from moorage.components.clickhouse.server.backups.definitions import Definition, parse
from moorage.components.clickhouse.server.layout import ClickHouse
from moorage.components.clickhouse.server.observed import Observed

# The operator makes these of an installation's own servers.
_OWN_CLUSTERS = ("{cluster}", "all-sharded", "all-replicated", "all-clusters")


def contents(servers: Observed, manifest: ClickHouse, backup: Backup, report: str) -> Contents:
    listed, uses_keeper, unreadable, taken = json.loads(report)
    if unreadable:
        raise ValueError(f"the definition of {unreadable} cannot be read")
    definitions = [parse(*one) for one in listed]
    clusters = {*_OWN_CLUSTERS, *(one["name"] for one in servers.clusters)}
    connected = outside.connected(definitions, clusters)
    reading = list(filter(outside.starts_reading, definitions))
    left_out = [one for one in definitions if one.name in connected]
    uses_keeper = uses_keeper or backup.facts["needs_keeper"]
    joining = keepers.shared(manifest, servers, backup, json.loads(taken or "{}"))
    return Contents(
        connections=tuple(
            Connection(".".join(name), why) for name, why in sorted(connected.items())
        ),
        misfits_elsewhere=tuple(joining) if uses_keeper else (),
        whole={"LATER": _packed(reading), "LEFT_OUT": ""},
        unconnected={"LATER": _packed([*reading, *left_out]), "LEFT_OUT": _packed(left_out)},
    )


def _packed(definitions: Iterable[Definition]) -> str:
    """Kubernetes would expand a $(NAME) in a variable."""
    lines = "\n".join(sorted({one.spelling for one in definitions}))
    return base64.b64encode(lines.encode()).decode()
