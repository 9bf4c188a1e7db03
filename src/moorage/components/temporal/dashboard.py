"""The Grafana dashboard: is it up, is it failing, is it slow, and is the database why."""

from __future__ import annotations

import json

DATA_SOURCE = {"type": "prometheus", "uid": "temporal-prometheus"}

_FRONTEND = '{job="frontend"}'
# Long polls last a minute by design, and would drown every other latency.
_WITHOUT_POLLS = '{job="frontend",operation!~"Poll.*|GetWorkflowExecutionHistory"}'


def _rate(metric: str, by: str) -> tuple[str, str, str]:
    return f"sum by ({by}) (rate({metric}[$__rate_interval]))", by, "ops"


def _p95(metric: str, selector: str = "") -> tuple[str, str, str]:
    buckets, _, _ = _rate(f"{metric}_bucket{selector}", "operation, le")
    return f"histogram_quantile(0.95, {buckets})", "operation", "s"


_PANELS = {
    "Pods that answer": ("sum by (job) (up)", "job", "short"),
    "API requests": _rate(f"service_requests{_FRONTEND}", "operation"),
    "API errors": _rate(f"service_error_with_type{_FRONTEND}", "error_type"),
    "API latency, 95th percentile": _p95("service_latency", _WITHOUT_POLLS),
    "Throttled requests": _rate("service_errors_resource_exhausted", "resource_exhausted_cause"),
    "History task latency, 95th percentile": _p95("task_latency"),
    "Database requests": _rate("persistence_requests", "operation"),
    "Database errors": _rate("persistence_error_with_type", "error_type"),
    "Database latency, 95th percentile": _p95("persistence_latency"),
    "Workflows completed": _rate("workflow_success", "namespace"),
    "Workflows failed": _rate("workflow_failed", "namespace"),
    "Workflows timed out": _rate("workflow_timeout", "namespace"),
}


def dashboard() -> str:
    panels = [
        {
            "id": index + 1,
            "type": "timeseries",
            "title": title,
            "datasource": DATA_SOURCE,
            "gridPos": {"x": index % 3 * 8, "y": index // 3 * 8, "w": 8, "h": 8},
            "fieldConfig": {"defaults": {"unit": unit, "min": 0}, "overrides": []},
            "targets": [{"refId": "A", "expr": query, "legendFormat": f"{{{{{legend}}}}}"}],
        }
        for index, (title, (query, legend, unit)) in enumerate(_PANELS.items())
    ]
    board = {"uid": "temporal", "title": "Temporal", "schemaVersion": 39, "refresh": "30s"}
    return json.dumps(board | {"time": {"from": "now-1h", "to": "now"}, "panels": panels}, indent=1)
