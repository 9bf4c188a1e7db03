"""The alerts and the dashboard, on what the two PodMonitors scrape.

Prometheus names a job after its PodMonitor, and moves a metric's own `namespace` label to
`exported_namespace`. The listeners' metrics are those that they publish by default.
"""

from __future__ import annotations

from moorage.components.github_runners.controller.spec import ControllerManifest
from moorage.components.shared.alerts import Alert, Panel

_SET_NAME = "{{ $labels.scale_set }}"


def _job(manifest: ControllerManifest, role: str, *more: str) -> str:
    return "{" + ",".join((f'job="{manifest.namespace}/{manifest.name}-{role}"', *more)) + "}"


def _by_set(series: str, name: str) -> str:
    """With the one label `scale_set`, as NAMESPACE/NAME. `name` finds NAME in the label `name`."""
    joined = f'label_join({series}, "scale_set", "/", "exported_namespace", "name")'
    return f'max by (scale_set) (label_replace({joined}, "scale_set", "$1", "scale_set", "{name}"))'


def _from_listeners(manifest: ControllerManifest, metric: str) -> str:
    """A listener gives the name of its EphemeralRunnerSet, which is the set's with a suffix."""
    return _by_set(metric + _job(manifest, "listeners"), "(.+)-[a-z0-9]{5}")


def _runners(manifest: ControllerManifest, phase: str) -> str:
    """Of sets with a listener, since the controller keeps a removed set's last counts."""
    series = f"gha_controller_{phase}_ephemeral_runners{_job(manifest, 'controller')}"
    return f"({_by_set(series, '(.+)')} and {_from_listeners(manifest, 'gha_max_runners')})"


def alerts(manifest: ControllerManifest) -> list[Alert]:
    own = _job(manifest, "controller")
    of_listeners = _job(manifest, "controller", 'controller="autoscalinglistener"')
    assigned, running, busy, most = (
        _from_listeners(manifest, f"gha_{name}")
        for name in ("assigned_jobs", "running_jobs", "busy_runners", "max_runners")
    )
    errors, tries = (
        f"sum by (controller) (rate(controller_runtime_reconcile_{name}{own}[20m]))"
        for name in ("errors_total", "total")  # its pauses between tries grow to 16 minutes
    )
    # This gauge stays at 0 for a listener that was removed on purpose, so only a fall counts.
    lately, earlier = (
        f"max by (name) (max_over_time(gha_controller_running_listeners{own}[{span}]))"
        for span in ("5m", "1h")
    )
    return [
        Alert(
            "RunnerControllerDown",
            "critical",
            "5m",
            "No pod of the runner controller answers, so no runner starts",
            f"absent(up{own} == 1)",
        ),
        Alert(
            "RunnerControllerFailing",
            "warning",
            "30m",
            "Most of the runner controller's work on {{ $labels.controller }} objects fails",
            f"{errors} / {tries} > 0.5",
        ),
        Alert(
            "RunnerListenerStopped",
            "warning",
            "5m",
            "The listener {{ $labels.name }} has stopped, so its scale set gets no jobs",
            f"{lately} == 0 and {earlier} == 1",
        ),
        Alert(
            "RunnerListenerRestarting",
            "critical",
            "15m",
            "A listener keeps stopping, so its scale set gets no jobs",
            # A listener that runs is not looked at again. Each restart takes several looks.
            f"sum(increase(controller_runtime_reconcile_total{of_listeners}[5m])) > 15",
        ),
        Alert(
            "RunnerJobsStuck",
            "critical",
            "15m",
            f"The scale set {_SET_NAME} has jobs, and runs none of them",
            f"{assigned} > 0 and {running} == 0 and {most} > 0",
        ),
        Alert(
            "RunnersFailed",
            "warning",
            "10m",
            f"The scale set {_SET_NAME} has runners that could not start",
            f"{_runners(manifest, 'failed')} > 0",
        ),
        Alert(
            "RunnerSetFull",
            "warning",
            "30m",
            f"The scale set {_SET_NAME} is at maxRunners, so further jobs queue",
            f"{busy} >= ({most} > 0)",
        ),
    ]


def panels(manifest: ControllerManifest) -> dict[str, Panel]:
    def counted(query: str) -> Panel:
        return Panel(query, "scale_set", "short")

    def rate(metric: str, by: str, role: str = "listeners") -> str:
        return f"sum by ({by}) (rate({metric}{_job(manifest, role)}[$__rate_interval]))"

    def p95(metric: str) -> Panel:
        """A job's metrics do not name its set. The listener's pod does."""
        return Panel(f"histogram_quantile(0.95, {rate(f'{metric}_bucket', 'pod, le')})", "pod", "s")

    errors = rate("controller_runtime_reconcile_errors_total", "controller", "controller")
    return {
        "Jobs assigned": counted(_from_listeners(manifest, "gha_assigned_jobs")),
        "Jobs running": counted(_from_listeners(manifest, "gha_running_jobs")),
        "Jobs completed": Panel(
            rate("gha_completed_jobs_total", "job_result"), "job_result", "ops"
        ),
        "Idle runners": counted(_from_listeners(manifest, "gha_idle_runners")),
        "Pending runners": counted(_runners(manifest, "pending")),
        "Failed runners": counted(_runners(manifest, "failed")),
        "Wait for a runner, 95th percentile": p95("gha_job_startup_duration_seconds"),
        "Job duration, 95th percentile": p95("gha_job_execution_duration_seconds"),
        "Controller errors": Panel(errors, "controller", "ops"),
    }
