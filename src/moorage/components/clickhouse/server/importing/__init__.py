"""`import` for a ClickHouseInstallation, with the Keeper that only it uses."""

from __future__ import annotations

from collections.abc import Iterator

from moorage.base.notices import Notice, note
from moorage.base.objects import Json, Query, dig, map_leaves, merge
from moorage.components.clickhouse.crds import INSTALLATION, KEEPER
from moorage.components.clickhouse.server.build import monitors
from moorage.components.clickhouse.server.importing import configuration, layout, pods, users
from moorage.components.clickhouse.server.observed import Observed
from moorage.components.clickhouse.server.settings.spelling import SECTIONS, as_text
from moorage.components.clickhouse.server.spec.values import ZOOKEEPER_PORT
from moorage.components.shared.common import POD_MONITOR
from moorage.components.shared.importing import Guess, Importer, Running


def _related(running: Running) -> Iterator[Query]:
    servers = Observed(running.objects[0])
    yield Query("v1", "ConfigMap", running.namespace, configuration.users_files(servers))
    if servers.nodes:
        yield from (crd.query(running.namespace) for crd in (KEEPER, INSTALLATION))
    if monitors.SETTINGS.keys() <= servers.section("settings").keys():
        yield POD_MONITOR.query(running.namespace, monitors.name_for(servers.ref.name))


def _respelt(live: Json) -> Json:
    """As moorage writes it, wherever the operator reads the two alike."""
    if live["kind"] not in (INSTALLATION.kind, KEEPER.kind):
        return live
    obj: Json = map_leaves(live, lambda leaf: leaf)
    spec = obj.setdefault("spec", {})
    spec.pop("taskID", None)
    for name in SECTIONS if obj["kind"] == INSTALLATION.kind else ():
        section = dig(spec, "configuration", name, default={})
        section.update({key: as_text(value, key) for key, value in section.items()})
    if obj["kind"] == INSTALLATION.kind:
        _write_defaults_out(spec.get("configuration") or {})
    first = Observed(obj).hosts[0]
    for key, ours in (
        ("podTemplates", first.pod_template),
        ("volumeClaimTemplates", first.data_claim),
    ):
        listed = dig(spec, "templates", key, default=[])
        listed[:] = sorted(listed, key=ours.__ne__) if ours else listed
    return obj


def _write_defaults_out(configuration: Json) -> None:
    """Else a patch would take away what the fields for them say."""
    for node in dig(configuration, "zookeeper", "nodes", default=[]):
        node.setdefault("port", ZOOKEEPER_PORT)
    if cluster := dig(configuration, "clusters", 0):
        given = cluster.get("layout") or {}
        if not (given.get("shards") or given.get("replicas")):
            cluster["layout"] = {"shardsCount": 1, "replicasCount": 1} | given


def _retaining(live: Json) -> Json:
    """The operator deletes a claim unless its template, or else `defaults`, says Retain."""
    if live["kind"] not in (INSTALLATION.kind, KEEPER.kind):
        return live
    one = Observed(map_leaves(live, lambda leaf: leaf))
    for claim in dig(one.obj, "spec", "templates", "volumeClaimTemplates", default=[]):
        if claim.get("reclaimPolicy"):
            claim["reclaimPolicy"] = "Retain"
    claims = [claim for host in one.hosts for claim in host.claims.values()]
    has_default = one.storage_management(None, "reclaimPolicy")
    if not claims or (all(map(one.retains, claims)) and not has_default):
        return one.obj
    return merge(
        one.obj, {"spec": {"defaults": {"storageManagement": {"reclaimPolicy": "Retain"}}}}
    )


def _guess(running: Running) -> Iterator[Guess | Notice]:
    servers = Observed(running.objects[0])
    keeper = layout.own_keeper(servers, running)
    yield from layout.guesses(running, servers, keeper)
    yield from pods.guesses(servers, keeper)
    yield from configuration.guesses(running, servers)
    is_monitored = any(obj["kind"] == POD_MONITOR.kind for obj in running.objects)
    if is_monitored and keeper and monitors.SETTINGS.items() <= keeper.section("settings").items():
        yield Guess({"monitors.keepers": True})
    yield from users.guesses(running, servers)
    if dig(servers.obj, "spec", "useTemplates"):
        cause = (
            "the ClickHouseInstallationTemplates that it uses stay yours, and no check sees them"
        )
        yield note("spec.patches", cause)


IMPORTER = Importer(
    guess=_guess, resource=INSTALLATION, related=_related, respelt=_respelt, retaining=_retaining
)
