"""Finds a chart in the chart folder, and prepares the copy that Helm installs from."""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import shlex
import shutil
import tempfile
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from moorage.base import environment
from moorage.base.notices import without_logins
from moorage.base.objects import Json, digest
from moorage.blueprint import Chart
from moorage.charts.documents import read_objects, read_yaml
from moorage.charts.helm import Helm
from moorage.errors import MoorageError
from moorage.results import Event, Progress, no_progress


@dataclass(frozen=True)
class ChartCrd:
    """A CRD of a chart's `crds/` folder. Its body is large, so it is read only on demand."""

    name: str
    digest: str
    file: Path

    def body(self) -> Json:
        body: Json = json.loads(self.file.read_bytes())
        return body


@dataclass(frozen=True)
class LocalChart:
    chart: Chart
    source: Path
    digest: str
    """Of the chart's content, so an edited chart folder counts as another chart."""
    prepared: Path

    @property
    def folder(self) -> Path:
        """The chart without its `crds/`, which would bloat every release record."""
        return self.prepared / "chart"

    @cached_property
    def crds(self) -> list[ChartCrd]:
        index = json.loads((self.prepared / "crds.json").read_bytes())
        return [ChartCrd(name, sha, self.prepared / f"{name}.json") for name, sha in index.items()]

    def default_values(self) -> Json:
        file = self.folder / "values.yaml"
        documents = read_yaml(file.read_bytes(), str(file)) if file.exists() else []
        return documents[0] if documents else {}


class ChartStore:
    def __init__(self, helm: Helm, progress: Progress = no_progress) -> None:
        self._helm = helm
        self._progress = progress
        self._known: dict[Chart, LocalChart] = {}
        self._lock = threading.Lock()

    def get(self, chart: Chart) -> LocalChart:
        with self._lock:
            if chart not in self._known:
                source = _find(chart) or self._pull(chart)
                content = _content_digest(source)
                prepared = environment.cache_folder() / "prepared" / f"{chart}-{content[:20]}"
                if not _is_intact(prepared):
                    _prepare(chart, source, prepared)
                self._known[chart] = LocalChart(chart, source, content, prepared)
            return self._known[chart]

    def _pull(self, chart: Chart) -> Path:
        from moorage.charts.pulling import DigestMismatch, pull

        folder = environment.charts_folder()
        repository = without_logins(chart.repository)
        missing = f"chart {chart.name} {chart.version} is not in {folder}"
        remedy = (
            f"Run `moorage charts pull` where {repository} can be reached, or put the chart "
            f"in that folder as {chart}.tgz or {chart}/"
        )
        if environment.is_offline():
            raise MoorageError(f"{missing}, and MOORAGE_OFFLINE is set. {remedy}")
        self._progress(Event(None, f"chart {chart}", "working", f"pulling from {repository}"))
        archive = folder / f"{chart}.tgz"
        set_aside = folder / f"{chart}.tgz.unverified"
        try:
            with _scratch(folder) as scratch:
                try:
                    pull(self._helm, chart, scratch).replace(archive)
                except DigestMismatch as mismatch:
                    mismatch.archive.replace(set_aside)
                    remedy = (
                        "The list is wrong or the file was altered. If the chart's makers confirm "
                        "the file's digest, accept it and run again:\n"
                        f"  {shlex.join(['mv', str(set_aside), str(archive)])}"
                    )
                    raise
        except (MoorageError, OSError) as problem:
            cause = without_logins(str(problem))
            raise MoorageError(f"{missing}, and pulling it failed: {cause}. {remedy}") from None
        self._progress(Event(None, f"chart {chart}", "done", "pulled"))
        return archive


@contextlib.contextmanager
def _scratch(parent: Path) -> Iterator[Path]:
    """Beside the destination, so that a rename can publish finished work whole."""
    parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=parent, prefix=".partial-") as folder:
        yield Path(folder)


def _find(chart: Chart) -> Path | None:
    folder, archive = (environment.charts_folder() / f"{chart}{end}" for end in ("", ".tgz"))
    if folder.is_dir():
        return folder
    return archive if archive.is_file() else None


def _content_digest(source: Path) -> str:
    files = [source]
    if source.is_dir():
        walked = os.walk(source, followlinks=True)
        files = sorted(Path(folder, name) for folder, _, names in walked for name in names)
    content = hashlib.sha256()
    for file in files:
        data = file.read_bytes()
        content.update(f"{file.relative_to(source)}\0{len(data)}\0".encode() + data)
    return content.hexdigest()


def _digest_file(prepared: Path) -> Path:
    return prepared.with_name(f"{prepared.name}.sha256")


def _is_intact(prepared: Path) -> bool:
    """A copy that lost a template would render less, and the next apply would delete the rest."""
    try:
        return _digest_file(prepared).read_bytes() == _content_digest(prepared).encode()
    except OSError:
        return False


def _prepare(chart: Chart, source: Path, prepared: Path) -> None:
    from filelock import FileLock

    with _scratch(prepared.parent) as scratch:
        work = scratch / "work"
        work.mkdir()
        if source.is_dir():
            shutil.copytree(source, work / "chart", copy_function=shutil.copyfile)
            for folder, _, _ in os.walk(work):
                Path(folder).chmod(0o755)  # the source may be read-only
        else:
            from moorage.charts.pulling import unpack

            unpack(source, scratch / "unpacked").rename(work / "chart")
        _check_identity(chart, source, work / "chart" / "Chart.yaml")
        _extract_crds(work)
        with FileLock(f"{prepared}.lock"):
            _digest_file(prepared).write_bytes(_content_digest(work).encode())
            if not _is_intact(prepared):  # a sound copy stays, since another run may be reading it
                with contextlib.suppress(FileNotFoundError):
                    prepared.rename(scratch / "damaged")
                work.rename(prepared)


def _check_identity(chart: Chart, source: Path, file: Path) -> None:
    if not file.exists():
        raise MoorageError(f"{source} is not a chart: it has no Chart.yaml")
    found: Json = next(iter(read_yaml(file.read_bytes(), f"Chart.yaml in {source}")), {})
    name, version = found.get("name"), str(found.get("version"))
    if (name, version.removeprefix("v")) != (chart.name, chart.version.removeprefix("v")):
        raise MoorageError(
            f"{source} holds chart {name} {version}, not {chart.name} {chart.version}"
        )


def _extract_crds(work: Path) -> None:
    index = {}
    for file in sorted((work / "chart" / "crds").rglob("*")):
        if file.suffix in (".yaml", ".yml", ".json"):
            for crd in read_objects(file.read_bytes(), f"crds/{file.name}"):
                crd.pop("status", None)
                name = Path(crd["metadata"]["name"]).name
                index[name] = digest(crd)[:20]
                (work / f"{name}.json").write_text(json.dumps(crd))
    shutil.rmtree(work / "chart" / "crds", ignore_errors=True)
    (work / "crds.json").write_text(json.dumps(index))
