"""The chart versions, and the server that each brings."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

from moorage.base.notices import Notice, error
from moorage.blueprint import Chart
from moorage.components.shared.version_line import Series, Version, VersionLine, minor

REPOSITORY = "https://go.temporal.io/helm-charts"
DEFAULT_VERSION = "1.6.0"
PLANTON_VERSION = "0.62.0"

PROMETHEUS = Chart("prometheus", "29.27.0", "https://prometheus-community.github.io/helm-charts")
GRAFANA = Chart("grafana", "12.11.1", "https://grafana-community.github.io/helm-charts")


@dataclass(frozen=True)
class ServerMinor(Series):
    """The charts of one server minor."""

    tools_tag: str = field(kw_only=True)
    schemas: tuple[Version, Version] = field(kw_only=True)
    """The versions of its main and its visibility schema, in SQL."""

    @property
    def server(self) -> Version:
        return self.system


STEPS = (
    ServerMinor(
        PLANTON_VERSION,
        (1, 27),
        ((0, 56), (0, 63)),
        tools_tag="1.27.2-tctl-1.18.2-cli-1.3.0",
        schemas=((1, 16), (1, 9)),
    ),
    ServerMinor(
        "0.67.0",
        (1, 28),
        ((0, 64), (0, 67)),
        tools_tag="1.28.1-tctl-1.18.4-cli-1.4.1",
        schemas=((1, 17), (1, 9)),
    ),
    ServerMinor(
        "0.73.2",
        (1, 29),
        ((0, 68), (0, 73)),
        tools_tag="1.29.1-tctl-1.18.4-cli-1.5.0",
        schemas=((1, 18), (1, 9)),
    ),
    ServerMinor("1.1.1", (1, 30), ((1, 0), (1, 1)), tools_tag="1.30.3", schemas=((1, 18), (1, 13))),
    # From 1.27 on, a number is taken for the server's version.
    ServerMinor(
        DEFAULT_VERSION, (1, 31), ((1, 2), (1, 26)), tools_tag="1.31.2", schemas=((1, 19), (1, 14))
    ),
)
VERSIONS = VersionLine(STEPS, migrates_data=True)
CHART_VERSIONS = VERSIONS.tested


def step_of(version: str) -> ServerMinor:
    """For a chart that passed `check_version`."""
    (step,) = (step for step in STEPS if step.has_chart(version))
    return step


def check_version(version: str) -> Iterator[Notice]:
    given = minor(version)
    if given == (0, 74):
        cause = f"chart {version} gives server 1.30 a config format that it no longer reads"
        yield error("spec.version", cause, "Use 1.1.1, which has the same server")
    elif given >= STEPS[0].server and given[0] == 1:
        same = [step.chart for step in STEPS if step.server == given] or [DEFAULT_VERSION]
        cause = f"is the chart's version, and {version} looks like the server's"
        yield error("spec.version", cause, f"Use {same[0]}")
    else:
        yield from VERSIONS.check("spec.version", version)
