"""The alerts and the dashboard, on what the servers and Keepers publish themselves."""

from __future__ import annotations

from collections.abc import Iterator

from moorage.blueprint import KubeObject
from moorage.components.clickhouse.server.backups import access
from moorage.components.clickhouse.server.build import monitors
from moorage.components.clickhouse.server.layout import ClickHouse, Layout
from moorage.components.clickhouse.server.observed import Observed
from moorage.components.shared import alerts
from moorage.components.shared.alerts import Alert, Panel
from moorage.components.shared.backups import checks as backup_checks

_NOW, _EVENTS = "ClickHouseMetrics_", "ClickHouseProfileEvents_"
_SAMPLED = "ClickHouseAsyncMetrics_"


def objects(manifest: ClickHouse, layout: Layout, servers: Observed) -> Iterator[KubeObject]:
    def scraped_by(monitor: str) -> str:
        """Prometheus names a job after its PodMonitor."""
        return f'{{job="{manifest.namespace}/{monitor}"}}'

    if not manifest.spec.monitors.enabled:
        return
    own = scraped_by(monitors.name_for(layout.installation))
    rules, panels = _server_alerts(own, len(servers.hosts)), _server_panels(own)
    if servers.nodes:
        rules, panels = rules + _replication_alerts(own), panels | _replication_panels(own)
    if monitors.covers_keepers(manifest, layout):
        own = scraped_by(monitors.keeper_name_for(layout.keeper))
        rules, panels = rules + _keeper_alerts(own, layout.keepers), panels | _keeper_panels(own)
    if jobs := access.jobs_of(manifest):
        rules += backup_checks.alerts(jobs, "ClickHouse")
    yield from alerts.objects(manifest, manifest.spec.monitors, "ClickHouse", rules, panels)


def _fewer_than(count: int, own: str) -> str:
    """A pod that is gone has no `up` at all."""
    return f"(sum(up{own}) or vector(0)) < {count}"


def _free_share(own: str) -> str:
    path = f"{_SAMPLED}FilesystemMainPath"
    return f"{path}AvailableBytes{own} / {path}TotalBytes{own}"


def _server_alerts(own: str, count: int) -> list[Alert]:
    return [
        Alert(
            "ClickHouseServerDown",
            "critical",
            "10m",
            f"{{{{ $value }}}} of {count} ClickHouse servers answer",
            _fewer_than(count, own),
        ),
        Alert(
            "ClickHouseDiskFilling",
            "critical",
            "15m",
            "Less than a tenth of the data volume of {{ $labels.pod }} is free",
            f"{_free_share(own)} < 0.1",
        ),
        Alert(
            "ClickHouseTooManyParts",
            "warning",
            "15m",
            "A partition on {{ $labels.pod }} has {{ $value }} parts",
            f"{_SAMPLED}MaxPartCountForPartition{own} > 500",
        ),
        Alert(
            "ClickHouseInsertsRejected",
            "critical",
            "5m",
            "{{ $labels.pod }} rejects inserts, since its merges do not keep up",
            f"rate({_EVENTS}RejectedInserts{own}[5m]) > 0",
        ),
    ]


def _replication_alerts(own: str) -> list[Alert]:
    return [
        Alert(
            "ClickHouseReplicaReadOnly",
            "critical",
            "5m",
            "{{ $value }} replicated tables on {{ $labels.pod }} take no writes",
            f"{_NOW}ReadonlyReplica{own} > 0",
        ),
        Alert(
            "ClickHouseReplicaLate",
            "warning",
            "15m",
            "A table on {{ $labels.pod }} is more than five minutes behind its other replicas",
            f"{_SAMPLED}ReplicasMaxAbsoluteDelay{own} > 300",
        ),
    ]


def _keeper_alerts(own: str, count: int) -> list[Alert]:
    leads = (f"{_SAMPLED}KeeperIs{role}{own} == 1" for role in ("Leader", "Standalone"))
    return [
        Alert(
            "ClickHouseKeeperDown",
            "warning",
            "10m",
            f"{{{{ $value }}}} of {count} Keepers answer",
            _fewer_than(count, own),
        ),
        Alert(
            "ClickHouseKeeperLeaderless",
            "critical",
            "5m",
            "No Keeper leads, so replicated tables take no writes",
            f"absent({' or '.join(leads)})",
        ),
    ]


def _rate(event: str, own: str) -> Panel:
    return Panel(f"rate({_EVENTS}{event}{own}[$__rate_interval])", "pod", "ops")


def _server_panels(own: str) -> dict[str, Panel]:
    return {
        "Servers that answer": Panel(f"up{own}", "pod", "short"),
        "Queries": _rate("Query", own),
        "Failed queries": _rate("FailedQuery", own),
        "Rows inserted": _rate("InsertedRows", own),
        "Inserts rejected": _rate("RejectedInserts", own),
        "Most parts in a partition": Panel(
            f"{_SAMPLED}MaxPartCountForPartition{own}", "pod", "short"
        ),
        "Merges under way": Panel(f"{_NOW}Merge{own}", "pod", "short"),
        "Memory": Panel(f"{_NOW}MemoryTracking{own}", "pod", "bytes"),
        "Free share of the data volume": Panel(_free_share(own), "pod", "percentunit"),
    }


def _replication_panels(own: str) -> dict[str, Panel]:
    return {
        "Replication delay": Panel(f"{_SAMPLED}ReplicasMaxAbsoluteDelay{own}", "pod", "s"),
        "Read-only tables": Panel(f"{_NOW}ReadonlyReplica{own}", "pod", "short"),
        "Connection errors to the Keepers": _rate("ZooKeeperHardwareExceptions", own),
    }


def _keeper_panels(own: str) -> dict[str, Panel]:
    return {
        "Keeper that leads": Panel(f"{_SAMPLED}KeeperIsLeader{own}", "pod", "short"),
        "Keeper requests waiting": Panel(f"{_NOW}KeeperOutstandingRequests{own}", "pod", "short"),
        "Keeper nodes": Panel(f"{_SAMPLED}KeeperZnodeCount{own}", "pod", "short"),
    }
