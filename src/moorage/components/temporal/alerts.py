"""The alerts and the dashboard: is it up, is it failing, is it slow, and is the database why."""

from __future__ import annotations

from dataclasses import dataclass

from moorage.components.shared.alerts import Alert, Panel
from moorage.components.temporal import layout
from moorage.components.temporal.layout import Temporal

# Long polls last a minute by design, and would drown every other latency.
_NO_POLLS = 'operation!~"Poll.*|GetWorkflowExecutionHistory"'


@dataclass(frozen=True)
class Scope:
    """How one Prometheus labels the metrics of one Temporal."""

    jobs: dict[str, str]
    """The `job` label, by server."""
    matchers: tuple[str, ...]
    workflow_namespace: str
    """The label that holds Temporal's own namespace."""

    def of(self, server: str = "", *more: str) -> str:
        """A selector for one server, or for all."""
        job = f'job="{self.jobs[server]}"' if server else f'job=~"{"|".join(self.jobs.values())}"'
        return "{" + ",".join((job, *self.matchers, *more)) + "}"


def in_own_stack(manifest: Temporal) -> Scope:
    return Scope({server: server for server in layout.servers(manifest.spec)}, (), "namespace")


def in_operator(manifest: Temporal) -> Scope:
    """A ServiceMonitor names a job after its Service, and takes over the label `namespace`."""
    servers = layout.servers(manifest.spec)
    jobs = {server: layout.chart_object(manifest, f"{server}-headless") for server in servers}
    return Scope(jobs, (f'namespace="{manifest.namespace}"',), "exported_namespace")


def alerts(scope: Scope) -> list[Alert]:
    def rate(metric: str, server: str = "") -> str:
        return f"sum(rate({metric}{scope.of(server)}[5m]))"

    def p95(metric: str, server: str = "") -> str:
        return (
            f"histogram_quantile(0.95, sum by (le) (rate({metric}_bucket{scope.of(server)}[5m])))"
        )

    down = (
        f'label_replace(absent(up{scope.of(server)} == 1), "server", "{server}", "", "")'
        for server in scope.jobs
    )
    return [
        Alert(
            "TemporalServerDown",
            "critical",
            "5m",
            "No pod of Temporal's {{ $labels.server }} service answers",
            " or ".join(down),
        ),
        Alert(
            "TemporalApiFailing",
            "critical",
            "10m",
            "More than 5% of Temporal's API calls fail inside the servers",
            f"{rate('service_errors', 'frontend')} / {rate('service_requests', 'frontend')} > 0.05",
        ),
        Alert(
            "TemporalDatabaseFailing",
            "critical",
            "10m",
            "More than 1% of Temporal's database calls fail",
            f"{rate('persistence_errors')} / {rate('persistence_requests')} > 0.01",
        ),
        Alert(
            "TemporalDatabaseSlow",
            "warning",
            "15m",
            "One in twenty of Temporal's database calls takes more than a second",
            f"{p95('persistence_latency')} > 1",
        ),
        Alert(
            "TemporalTasksLate",
            "warning",
            "15m",
            "Temporal's timers and tasks run more than a minute late",
            f"{p95('task_latency_queue', 'history')} > 60",
        ),
    ]


def panels(scope: Scope) -> dict[str, Panel]:
    def rate(metric: str, by: str, selector: str = scope.of()) -> Panel:
        return Panel(f"sum by ({by}) (rate({metric}{selector}[$__rate_interval]))", by, "ops")

    def p95(metric: str, selector: str = scope.of()) -> Panel:
        buckets = rate(f"{metric}_bucket", "operation, le", selector).query
        return Panel(f"histogram_quantile(0.95, {buckets})", "operation", "s")

    frontend, namespace = scope.of("frontend"), scope.workflow_namespace
    return {
        "Pods that answer": Panel(f"sum by (job) (up{scope.of()})", "job", "short"),
        "API requests": rate("service_requests", "operation", frontend),
        "API errors": rate("service_error_with_type", "error_type", frontend),
        "API latency, 95th percentile": p95("service_latency", scope.of("frontend", _NO_POLLS)),
        "Throttled requests": rate("service_errors_resource_exhausted", "resource_exhausted_cause"),
        "History task latency, 95th percentile": p95("task_latency"),
        "Database requests": rate("persistence_requests", "operation"),
        "Database errors": rate("persistence_error_with_type", "error_type"),
        "Database latency, 95th percentile": p95("persistence_latency"),
        "Workflows completed": rate("workflow_success", namespace),
        "Workflows failed": rate("workflow_failed", namespace),
        "Workflows timed out": rate("workflow_timeout", namespace),
    }
