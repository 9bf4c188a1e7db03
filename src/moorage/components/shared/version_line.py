"""The chart versions of one system: which are tested, and how to get from one to another."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Generic, TypeVar

from moorage.base.notices import Notice, error, warning
from moorage.base.units import version_numbers
from moorage.errors import MoorageError

Version = tuple[int, ...]


def minor(version: str) -> Version:
    """`v1.20.6` gives (1, 20)."""
    return version_numbers(version)[:2]


def dotted(version: Version) -> str:
    return ".".join(map(str, version))


def next_minor(version: Version) -> Version:
    return version[0], version[1] + 1


def is_older(one: Version, other: Version) -> bool:
    """Compares only the parts that both have, so a floating 19 is not older than 19.2.3."""
    shared = min(len(one), len(other))
    return one[:shared] < other[:shared]


@dataclass(frozen=True)
class KnownFault:
    """One row of a system's table of releases to avoid."""

    first: Version
    """The first release that has it."""
    fixed: Version
    """The first that no longer does."""
    effect: str
    """What goes wrong, as a clause."""

    def affects(self, version: Version) -> bool:
        """A floating version, such as 25.8, stands for its newest release."""
        return not is_older(version, self.first) and is_older(version, self.fixed)


def known_faults(table: Iterable[KnownFault], path: str, version: str) -> Iterator[Notice]:
    """A warning for each row that the version falls in."""
    for fault in table:
        if fault.affects(version_numbers(version)):
            message = f"{version} has a known fault: {fault.effect}"
            yield warning(path, message, f"It is fixed in {dotted(fault.fixed)}")


@dataclass(frozen=True)
class Series:
    """One minor version of a system. A subclass adds what else depends on the version."""

    chart: str
    """The chart version that moorage is tested with."""
    system: Version = ()
    """The system's major and minor version, if its charts are numbered differently."""
    chart_range: tuple[Version, Version] | None = None
    """The first and last minor of the charts that bring it, if there are several."""
    upgrades_from: Version = ()
    """The oldest patch of the minor before that can be upgraded to this one."""

    @property
    def minor(self) -> Version:
        return self.system or minor(self.chart)

    def has_chart(self, version: str) -> bool:
        first, last = self.chart_range or (minor(self.chart), minor(self.chart))
        return first <= minor(version) <= last


SeriesT = TypeVar("SeriesT", bound=Series)


@dataclass(frozen=True)
class VersionLine(Generic[SeriesT]):
    """Chart versions are text, as in a manifest. The system's own versions are numbers."""

    series: tuple[SeriesT, ...]
    """In the order in which messages list them."""
    migrates_data: bool = False
    """Each minor reads only what the one before it stored: none is skipped, and none undone."""

    @property
    def tested(self) -> tuple[str, ...]:
        return tuple(one.chart for one in self.series)

    def series_of(self, chart: str) -> SeriesT | None:
        return next((one for one in self.series if one.has_chart(chart)), None)

    def check(self, path: str, chart: str) -> Iterator[Notice]:
        """An untested chart of a known series is accepted with a warning. Others are refused."""
        tested = ", ".join(self.tested)
        if self.series_of(chart) is None:
            cause = f"moorage does not know the values of chart {chart}"
            yield error(path, cause, f"Use one of {tested}")
        elif chart.removeprefix("v") not in self.tested:
            yield warning(path, f"chart {chart} is untested; moorage is tested with {tested}")

    def is_downgrade(self, old: Version, new: Version) -> bool:
        """Whether the change goes back where the system cannot."""
        return self.migrates_data and is_older(new, old)

    def skips_a_minor(self, old: Version, new: Version) -> bool:
        return self.migrates_data and new[:2] > next_minor(old)

    def missing_patch(self, old: Version, new: Version) -> Version:
        """The patch that `old` must reach before it leaves its minor for `new`. Else empty."""
        following = (one for one in self.series if one.minor == next_minor(old) <= new[:2])
        return next(
            (one.upgrades_from for one in following if is_older(old, one.upgrades_from)), ()
        )

    def charts_between(self, old: Version, new: Version) -> list[str]:
        """The tested charts that must run on the way, oldest first."""
        if not self.migrates_data:
            return []
        first = old[:2] if self.missing_patch(old, new) else next_minor(old)
        ordered = sorted(self.series, key=lambda one: one.minor)
        return [one.chart for one in ordered if first <= one.minor < new[:2]]

    def steps(self, installed: str, wanted: str) -> list[str]:
        """The charts to apply in turn, ending with `wanted`. Raises if there is no safe way."""
        if installed.removeprefix("v") == wanted.removeprefix("v"):
            return []
        old, new = self._system_version(installed), self._system_version(wanted)
        if self.is_downgrade(old, new):
            raise MoorageError(f"there is no way back from chart {installed} to {wanted}")
        return [*self.charts_between(old, new), wanted.removeprefix("v")]

    def _system_version(self, chart: str) -> Version:
        series = self.series_of(chart)
        if series is None:
            known = ", ".join(self.tested)
            raise MoorageError(f"moorage does not know chart {chart}. It is tested with {known}")
        return series.system or version_numbers(chart)
