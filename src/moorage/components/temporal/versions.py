"""The chart versions, and the server that each brings."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from moorage.blueprint import Chart
from moorage.diagnostics import Notice, error, warning
from moorage.units import version_numbers

REPOSITORY = "https://go.temporal.io/helm-charts"
DEFAULT_VERSION = "1.6.0"
PLANTON_VERSION = "0.62.0"

PROMETHEUS = Chart("prometheus", "29.27.0", "https://prometheus-community.github.io/helm-charts")
GRAFANA = Chart("grafana", "12.11.1", "https://grafana-community.github.io/helm-charts")


@dataclass(frozen=True)
class Step:
    """The charts of one server minor, and the one of them that moorage is tested with."""

    server: tuple[int, int]
    first_chart: tuple[int, int]
    chart: str
    tools_tag: str


STEPS = (
    Step((1, 27), (0, 56), PLANTON_VERSION, "1.27.2-tctl-1.18.2-cli-1.3.0"),
    Step((1, 28), (0, 64), "0.67.0", "1.28.1-tctl-1.18.4-cli-1.4.1"),
    Step((1, 29), (0, 68), "0.73.2", "1.29.1-tctl-1.18.4-cli-1.5.0"),
    Step((1, 30), (1, 0), "1.1.1", "1.30.3"),
    Step((1, 31), (1, 2), DEFAULT_VERSION, "1.31.2"),
)
CHART_VERSIONS = tuple(step.chart for step in STEPS)


def step_of(version: str) -> Step:
    return [step for step in STEPS if step.first_chart <= version_numbers(version)][-1]


def charts_between(old_server: tuple[int, ...], new_server: tuple[int, ...]) -> list[str]:
    return [step.chart for step in STEPS if old_server < step.server < new_server]


def check_version(version: str) -> Iterator[Notice]:
    minor, tested = version_numbers(version)[:2], ", ".join(CHART_VERSIONS)
    if minor == (0, 74):
        cause = f"chart {version} gives server 1.30 a config format that it no longer reads"
        yield error("spec.version", cause, "Use 1.1.1, which has the same server")
    elif minor >= STEPS[0].server and minor[0] == 1:
        same = [step.chart for step in STEPS if step.server == minor] or [DEFAULT_VERSION]
        cause = f"is the chart's version, and {version} looks like the server's"
        yield error("spec.version", cause, f"Use {same[0]}")
    elif not (STEPS[0].first_chart <= minor < (0, 74) or minor[0] == 1):
        cause = f"moorage does not know the values of chart {version}"
        yield error("spec.version", cause, f"Use one of {tested}")
    elif version not in CHART_VERSIONS:
        cause = f"chart {version} is untested; moorage is tested with {tested}"
        yield warning("spec.version", cause)
