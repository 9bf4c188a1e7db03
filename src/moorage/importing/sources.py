"""Finds what is to be imported: in a cluster, or in values files."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial, reduce
from pathlib import Path
from typing import Any

from moorage.base.notices import Notice, warning
from moorage.base.objects import Json, compact, merge
from moorage.base.trees import Place, patched, rewritten
from moorage.blueprint import Chart, LiveRelease
from moorage.charts.rendering import Capabilities, Renderer
from moorage.components import component as registry
from moorage.components.component import Component
from moorage.components.shared.importing import Importer, Release, Running
from moorage.components.shared.version_line import minor
from moorage.engines.kube.api.client import Client
from moorage.engines.kube.engine import KubeEngine
from moorage.engines.kube.helm.storage import read_history
from moorage.errors import MoorageError
from moorage.importing import secrets, writing
from moorage.importing.remainder import without_our_keys
from moorage.manifest import parsing
from moorage.manifest.tree import follow
from moorage.manifest.validation import nearest
from moorage.results import Imported


def from_cluster(engine: KubeEngine, name: str, namespace: str) -> Imported:
    """`name` may be `KIND/NAME`, where moorage has installed several of that name."""
    kind, _, name = name.rpartition("/")
    kinds = [registry.get(kind).kind] if kind else registry.kinds()
    records = [record for one in kinds for record in engine.records(one, name, namespace)]
    if records := [record for record in records if record.manifest.get("spec") is not None]:
        if len(records) > 1:
            choices = " or ".join(str(record.identity) for record in records)
            raise MoorageError(f"{namespace} has several installations {name}. Name {choices}")
        return secrets.from_record(records[0].manifest)
    client, renderer = engine.cluster.client, engine.cluster.renderer
    releases = engine.helm_releases(namespace)
    for component, importer in _importers(kinds):
        running = Running(name=name, namespace=namespace)
        if name in releases and releases[name].chart == importer.chart:
            _require_known(component, importer, releases[name].version)
            others = [one for one, live in releases.items() if live.chart in importer.other_charts]
            found = [release_of(renderer, importer, one, releases[one]) for one in (name, *others)]
            running = replace(running, releases=found)
        elif importer.resource and (
            found_objects := client.find(importer.resource.query(namespace, name))
        ):
            running = replace(running, objects=[as_written(found_objects[0])])
        else:
            continue
        related = [obj for query in importer.related(running) for obj in client.find(query)]
        running = replace(running, objects=[*running.objects, *map(as_written, related)])
        made = writing.manifest_for(component, importer, running, renderer, client.capabilities())
        return replace(made, notices=(*_passed_over(client, running), *made.notices))
    if name in releases:
        raise _unknown_chart(releases[name].chart)
    custom = (f" or {one.resource.kind}" for _, one in _importers(kinds) if one.resource)
    listed = f". Its releases are {', '.join(releases)}" if releases else ""
    raise MoorageError(f"namespace {namespace} has no Helm release{''.join(custom)} {name}{listed}")


def _passed_over(client: Client, running: Running) -> Iterator[Notice]:
    for release in running.releases:
        history = read_history(client, release.name, running.namespace)
        if history and (latest := history.latest) is not history.running:
            yield warning(
                "",
                f"revision {latest.number} of the release {release.name} is {latest.status}. The "
                f"manifest has the values of revision {history.running.number}",
                "Its objects may hold parts of both, so read the plan before you apply",
            )


def from_files(
    renderer: Renderer, files: Sequence[Path], chart: str, name: str | None, namespace: str | None
) -> Imported:
    chart_name, _, version = chart.rpartition("/")[2].partition("@")
    found = [one for one in _importers(registry.kinds()) if one[1].chart == chart_name != ""]
    if not found:
        raise _unknown_chart(chart_name)
    if not version:
        raise MoorageError(
            f"--chart needs the version that the values are for: {chart_name}@VERSION"
        )
    component, importer = found[0]
    _require_known(component, importer, version)
    name = name or component.usual_name
    values: Json = reduce(merge, (document for file in files for document in _documents(file)), {})
    release = release_of(renderer, importer, name, LiveRelease(chart_name, version, values))
    running = Running(name=name, namespace=namespace or name, releases=[release])
    return writing.manifest_for(component, importer, running, renderer, Capabilities())


def _documents(file: Path) -> Iterator[Json]:
    with file.open("rb") as stream:
        content = stream.read(parsing.MAX_BYTES + 1)
    for document in parsing.parse(content, str(file)):
        if not isinstance(document, dict) or {"apiVersion", "kind"} <= document.keys():
            raise MoorageError(f"{file} is not a file of chart values")
        yield rewritten(document, partial(_as_helm_reads, document))


def _as_helm_reads(document: Any, node: Any, place: Place) -> Any:
    """It takes a bare `y` or `n` for a boolean, which a manifest's reader does not."""
    is_letter = node in ("y", "Y", "n", "N") and follow(document, place)[0].text
    return node.lower() == "y" if is_letter else node


def _importers(kinds: Sequence[str]) -> Iterator[tuple[Component[Any], Importer]]:
    for kind in kinds:
        with contextlib.suppress(ImportError):  # someone's broken plug-in must not stop our kinds
            component = registry.get(kind)
            if importer := component.load_importer():
                yield component, importer


def _unknown_chart(chart: str) -> MoorageError:
    known = [importer.chart for _, importer in _importers(registry.kinds()) if importer.chart]
    close = nearest(chart, known, likeness=0.8)
    hint = f"Did you mean {close}?" if close else f"The charts are {', '.join(known)}"
    return MoorageError(f"moorage has no kind for the chart {chart}. {hint}")


def _require_known(component: Component[Any], importer: Importer, version: str) -> None:
    line = component.versions
    if line is None or line.series_of(version):
        return
    oldest = min(line.tested, key=minor)
    cause = f"moorage does not know chart {importer.chart} {version}"
    if not minor(version) or minor(version) > minor(oldest):
        raise MoorageError(f"{cause}. It is tested with {', '.join(line.tested)}")
    steps = [*(chart for chart in importer.older_charts if minor(chart) > minor(version)), oldest]
    raise MoorageError(
        f"{cause}, which is too old. Upgrade it with Helm to {', then '.join(steps)}, as the "
        "chart's own notes say, and import it then"
    )


def release_of(renderer: Renderer, importer: Importer, name: str, live: LiveRelease) -> Release:
    repository = importer.other_charts.get(live.chart, importer.repository)
    version = importer.version_prefix + live.version.removeprefix("v")
    version = version if live.chart == importer.chart else live.version
    defaults = renderer.store.get(Chart(live.chart, version, repository)).default_values()
    given = without_our_keys(live.values)
    is_ours = given != live.values
    given = given if importer.exact else rewritten(given, _amount_as_text)
    return Release(
        name=name,
        chart=live.chart,
        version=version,
        given=given,
        values=merge(defaults, given),
        is_ours=is_ours,
    )


def _amount_as_text(node: Any, place: Place) -> Any:
    """With `cpu: 1` as the fields write it, which is the same to Kubernetes."""
    is_amount = place[-3:-1] in (("resources", "requests"), ("resources", "limits"))
    is_in_list = any(isinstance(step, int) for step in place)
    return str(node) if is_amount and not is_in_list and type(node) in (int, float) else node


def as_written(live: Json) -> Json:
    """Without what the server and moorage have added."""
    kept = ("name", "namespace", "labels", "annotations")
    obj = patched(without_our_keys(live), {"status": None})
    metadata = compact({key: obj["metadata"].get(key) for key in kept})
    return {**obj, "metadata": metadata}
