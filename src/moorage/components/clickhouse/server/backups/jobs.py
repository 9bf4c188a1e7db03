"""ClickHouse's part in the backup Jobs. It reads the installation as its patches leave it."""

from __future__ import annotations

import json
from collections.abc import Iterator
from functools import partial

from moorage.base.units import version_numbers
from moorage.blueprint.backups import Backup, Restoring
from moorage.components.clickhouse.server import programs
from moorage.components.clickhouse.server.backups import access, keepers
from moorage.components.clickhouse.server.backups.outside import contents
from moorage.components.clickhouse.server.build import network, pods, tls
from moorage.components.clickhouse.server.build.secrets import Bound
from moorage.components.clickhouse.server.layout import ClickHouse
from moorage.components.clickhouse.server.observed import Observed
from moorage.components.clickhouse.server.operations import client
from moorage.components.clickhouse.server.spec import ClickHouseBackup
from moorage.components.shared import script_jobs
from moorage.components.shared.backups.jobs import Access, System, variables

_PROGRAMS = ("data.sh", "client.sh", "servers.sh", "drill.sh", "gate.sh", "load.sh")
_QUERIES = ("tables.sql", "definitions.sql")


def system(
    manifest: ClickHouse, backup: ClickHouseBackup, servers: Observed, bound: Bound
) -> System:
    spec = manifest.spec
    drill = Access(
        labels={},
        variables=access.environment(bound.bucket),
        volumes=access.volumes(bound.bucket),
        mounts=access.mounts(bound.bucket),
    )
    login = {
        "BACKUP_PASSWORD": bound.passwords[access.BACKUP_USER],
        "RESTORE_PASSWORD": bound.passwords[access.RESTORE_USER],
        "OWN_IDENTITY": None if backup.s3.access_key_id else "yes",
        "HAS_VOLUMES": "yes" if servers.has_volumes else None,
        "KEEPER": json.dumps(keepers.place(servers)),
    }
    return System(
        image=client.image(manifest, servers),
        user=pods.USER,
        programs=script_jobs.texts(programs, *_PROGRAMS, *_QUERIES)
        | {"bucket.xml": access.configuration(backup)},
        # A restore's check is a drill too.
        backup=Access(
            labels=network.backup_labels(servers.ref.name),
            variables=[*drill.variables, *variables(client.variables(servers) | login)],
            volumes=[*drill.volumes, *tls.authority_volumes(spec)],
            mounts=[*drill.mounts, *([tls.MOUNT] if spec.tls else [])],
        ),
        drill=drill,
        facts={},  # the Job asks the servers, which a manifest may be ahead of
        pod_fields=client.pod_fields(servers),
        full_every=backup.full_every,
    )


def restoring(servers: Observed) -> Restoring:
    return Restoring(
        stages_to_list=("passwords", "access"),
        stages_to_load=("keeper", "servers"),
        mismatches=partial(_mismatches, servers),
        contents=partial(contents, servers),
        has_gate=True,
    )


def _mismatches(servers: Observed, backup: Backup) -> Iterator[str]:
    facts = backup.facts
    shards = len({host.place[0] for host in servers.hosts})
    if facts["shards"] != shards:
        yield (
            f"its shard count is {facts['shards']} and the manifest's is {shards}, so rows would "
            f"be left out or doubled. Set spec.cluster.shardCount: {facts['shards']}"
        )
    if facts["replicas_needed"] > servers.replicas:
        yield (
            f"replica {facts['replicas_needed']} had rows in tables that are not replicated, which "
            f"would be left out. Set spec.cluster.replicaCount: {facts['replicas_needed']}"
        )
    if facts["needs_keeper"] and not servers.nodes:
        yield "it has replicated tables, which need a Keeper. Set spec.cluster.isEnabled: true"
    taken, wanted = (version_numbers(one)[:2] for one in (facts["version"], servers.version))
    if len(wanted) == 2 and taken > wanted:
        yield (
            f"it is from ClickHouse {facts['version']}, which {servers.version} may not read. "
            f'Set spec.version: "{taken[0]}.{taken[1]}"'
        )
