"""A plan, or its failure, as a comment for a pull request: the verdict first, and never too long.

Whatever comes from a manifest or a cluster stands in code, where it is no markup and no mention.
"""

from __future__ import annotations

import html
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from moorage.base.notices import Notice
from moorage.cli.terminal import Line
from moorage.cli.views import plan_view
from moorage.results import InstallationPlan, Plan

LIMIT = 60_000
"""In bytes, and so in characters too. GitHub takes comments of up to 65,536 characters."""
_LONGEST_LINE = 2_000
_SMALLEST_FOLD = 1_000
_UNFOLDED_LINES = 20
_REST = "`moorage plan` prints everything"


@dataclass(frozen=True)
class _Section:
    """Lines in a fence, under a title or folded behind it."""

    title: str
    lines: Sequence[str]
    language: str = ""
    opening: str = ""
    """The `<details>` tag, if it folds."""
    outline: Sequence[str] = ()
    """Shown if the lines do not fit."""

    def __str__(self) -> str:
        body = "\n".join(map(_shortened, self.lines)).strip("\n")
        fence = _ticks(body, 3)
        code = f"{fence}{self.language}\n{body}\n{fence}\n\n"
        if self.opening:
            return f"{self.opening}<summary>{self.title}</summary>\n\n{code}</details>\n\n"
        return f"**{self.title}**\n\n{code}"

    def within(self, room: int) -> str:
        if _size(whole := str(self)) <= room:
            return whole
        if self.outline:
            lines = [f"... fields are left out: {_REST}", *self.outline]
            return replace(self, lines=lines, outline=()).within(room)
        kept = min(len(self.lines), room)
        while _size(cut := str(self._first(kept))) > room and kept:
            kept = kept * 9 // 10
        return cut

    def _first(self, count: int) -> _Section:
        more = f"... and {len(self.lines) - count} more lines: {_REST}"
        return replace(self, lines=[*self.lines[:count], more])


def plan(whole: Plan, files: str = "PATH") -> str:
    """`files` names the manifests, for commands in advice."""
    text = _head(whole)
    lead = [section for section in _lead(whole, files) if section.lines]
    text += _sharing(lead, LIMIT - _size(text) - 5 * _SMALLEST_FOLD)
    folds = [section for section in _folds(whole) if section.lines]
    room = LIMIT - _size(text) - _SMALLEST_FOLD
    shown = folds[: room // _SMALLEST_FOLD]
    text += _sharing(shown, room)
    if left_out := len(folds) - len(shown):
        text += f"{left_out} more sections are left out: {_REST}."
    return text.rstrip()


def failure(problems: Iterable[Notice]) -> str:
    head = "### moorage: failed\n\n"
    return head + _Section("There is no plan", _told(problems)).within(LIMIT - 100).rstrip()


def _head(whole: Plan) -> str:
    outcome = plan_view.summary(whole).removeprefix("Plan: ").rstrip(".").lower()
    verdict = "refused" if whole.is_refused else outcome
    targets = ", ".join(dict.fromkeys(item.target for item in whole.installations))
    paragraphs = [f"### moorage: {verdict}", f"Target: {_code(targets)}"]
    if whole.is_refused and whole.has_changes:
        paragraphs.append(plan_view.summary(whole))
    if whole.digest:
        paragraphs.append(f"Digest: `{whole.digest}`")
    return "".join(f"{paragraph}\n\n" for paragraph in paragraphs)


def _lead(whole: Plan, files: str) -> Iterator[_Section]:
    """What a reviewer must see without a click."""
    items, notices = whole.installations, plan_view.notices(whole)
    yield _Section("Hazards", _plain(plan_view.refused(whole, files=files)))
    allowed = (f"{item.identity}: {one.name}: {one.loss}" for item in items for one in item.allowed)
    yield _Section("Allowed hazards", _plain(allowed))
    yield _Section("Errors", _told(notice for notice in notices if notice.level == "error"))
    restarts = [f"{item.identity}: {ref}" for item in items for ref in item.restarts]
    yield _Section("Restarts the pods of", restarts)
    yield _Section("Warnings", _told(notice for notice in notices if notice.level == "warning"))


def _folds(whole: Plan) -> Iterator[_Section]:
    notes = _told(notice for notice in plan_view.notices(whole) if notice.level == "note")
    yield _Section("Notes, and what went unchecked", notes, opening="<details>")
    yield from (_changes(item) for item in whole.installations if item.pending)
    if whole.mode != "hazards-only":
        same = [plan_view.title(item) for item in whole.installations if not item.pending]
        yield _Section(f"{len(same)} with no changes", same, opening="<details>")


def _changes(item: InstallationPlan) -> _Section:
    def as_diff(plan: InstallationPlan) -> list[str]:
        """A diff is coloured by its first column."""
        lines = _plain(plan_view.details(plan))
        return [re.sub(r"^  ( *)([-+!~>]) ", r"\2 \1", line) for line in lines]

    # If even this is cut, what is deleted is the last to go.
    gravest_first = sorted(item.pending, key=lambda one: one.action not in ("delete", "replace"))
    bare = replace(item, changes=tuple(replace(one, fields=()) for one in gravest_first))
    name, namespace = html.escape(str(item.identity)), html.escape(item.identity.namespace)
    title = f"<code>{name}</code> in {namespace}: {plan_view.counted(item.pending)}"
    lines = as_diff(item)
    opening = "<details open>" if len(lines) <= _UNFOLDED_LINES else "<details>"
    return _Section(title, lines, "diff", opening, as_diff(bare))


def _sharing(sections: Sequence[_Section], room: int) -> str:
    """Each gets an equal share, and what a short one leaves goes to the longer ones."""
    texts = {}
    by_size = sorted(range(len(sections)), key=lambda at: _size(str(sections[at])))
    for done, at in enumerate(by_size):
        texts[at] = sections[at].within(room // (len(sections) - done))
        room -= _size(texts[at])
    return "".join(texts[at] for at in sorted(texts))


def _told(notices: Iterable[Notice]) -> list[str]:
    return _plain(f"{notice.level}: {notice}" for notice in dict.fromkeys(notices))


def _plain(lines: Iterable[Line]) -> list[str]:
    texts = (line if isinstance(line, str) else line[0] for line in lines)
    return [line for text in texts for line in text.split("\n")]


def _shortened(line: str) -> str:
    return line if len(line) <= _LONGEST_LINE else f"{line[:_LONGEST_LINE]} ..."


def _code(text: str) -> str:
    line = _shortened(" ".join(text.split()))
    ticks, gap = _ticks(line, 1), " " if "`" in line else ""
    return f"{ticks}{gap}{line}{gap}{ticks}"


def _ticks(text: str, at_least: int) -> str:
    """More backticks than the text has in a row, so that it cannot close them."""
    return "`" * max([at_least, *(len(run) + 1 for run in re.findall("`+", text))])


def _size(text: str) -> int:
    return len(text.encode(errors="replace"))
