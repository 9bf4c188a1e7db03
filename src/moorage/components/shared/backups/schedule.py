"""Cron schedules, as Kubernetes reads them."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from itertools import pairwise

_SHORT_FORMS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
}
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_WEEKDAYS = ("sun", "mon", "tue", "wed", "thu", "fri", "sat")
_FIELDS = (
    ("minute", range(60), ()),
    ("hour", range(24), ()),
    ("day of the month", range(1, 32), ()),
    ("month", range(1, 13), _MONTHS),
    ("weekday", range(7), _WEEKDAYS),
)
_CALENDAR_YEARS = 28  # after which dates fall on the same weekdays again
_DAY = 24 * 60


def _values(text: str, name: str, allowed: range, words: tuple[str, ...]) -> set[int]:
    def number(word: str) -> int:
        return allowed[words.index(word)] if word in words else int(word)

    found: set[int] = set()
    for part in text.lower().split(","):
        span, has_step, step = part.partition("/")
        first, has_end, last = span.partition("-")
        try:
            is_any = span in ("*", "?")
            start = allowed[0] if is_any else number(first)
            end = number(last) if has_end else allowed[-1] if is_any or has_step else start
            values = range(start, end + 1, int(step) if has_step else 1)
        except ValueError:
            values = range(0)
        if not (values and values.step > 0 and start in allowed and end in allowed):
            raise ValueError(
                f"has {part!r} for the {name}, which goes from {allowed[0]} to {allowed[-1]}"
            )
        found.update(values)
    return found


def _calendar() -> Iterator[tuple[int, int]]:
    for year in range(_CALENDAR_YEARS):
        lengths = (31, 28 if year % 4 else 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31)
        for month, length in enumerate(lengths, 1):
            yield from ((month, day) for day in range(1, length + 1))


@cache
def longest_gap(schedule: str) -> int:
    """The most seconds between two runs. Raises ValueError for a text that is no schedule."""
    texts = _SHORT_FORMS.get(schedule, schedule).split()
    if len(texts) != len(_FIELDS) or not schedule.isascii():
        raise ValueError(
            "is not five fields (minute, hour, day of the month, month and weekday), such as "
            '"17 2 * * *". A time zone goes in timeZone'
        )
    minutes, hours, days, months, weekdays = (
        _values(text, *field) for text, field in zip(texts, _FIELDS, strict=True)
    )
    # If both the day and the weekday are given, either is enough.
    needs = all if {texts[2], texts[4]} & {"*", "?", "*/1"} else any
    dates = [
        index
        for index, (month, day) in enumerate(_calendar())
        if month in months and needs((day in days, index % 7 in weekdays))
    ]
    if not dates:
        raise ValueError("names a day that never comes")
    times = sorted(hour * 60 + minute for hour in hours for minute in minutes)
    most_days = max(later - earlier for earlier, later in pairwise(dates))
    overnight = most_days * _DAY + times[0] - times[-1]
    return 60 * max([overnight, *(later - earlier for earlier, later in pairwise(times))])


def checked(schedule: str) -> str:
    longest_gap(schedule)
    return " ".join(schedule.split())
