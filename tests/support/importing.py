"""Imports what a manifest deploys, and takes over what plain Helm or kubectl installed."""

import json
from dataclasses import replace

import moorage
from moorage.base import environment
from moorage.base.objects import Ref
from moorage.blueprint import KubeObject, LiveRelease
from moorage.blueprint.masking import shown, without_tokens
from moorage.charts.documents import read_yaml
from moorage.charts.rendering import Capabilities, Renderer
from moorage.components import component as registry
from moorage.components.shared.importing import Running
from moorage.importing import sources, writing
from tests.support.manifests import blueprints
from tests.support.upstream import require_charts

_RENDERER = Renderer()


def reimported(blueprint):
    """The import of a blueprint's releases or custom resources alone, without moorage's record.

    Returns the manifest, and the refs of what was imported.
    """
    component, identity = registry.get(blueprint.identity.kind), blueprint.identity
    importer = component.load_importer()
    require_charts(*(one.chart for one in blueprint.releases()))
    releases = [
        one
        for chart in (importer.chart, *importer.other_charts)
        for one in blueprint.releases()
        if one.chart.name == chart
    ]
    found = [
        sources.release_of(
            _RENDERER,
            importer,
            one.name,
            LiveRelease(one.chart.name, one.chart.version, without_tokens(one.merged_values)),
        )
        for one in releases
    ]
    plain = [shown(one) for one in blueprint.resources() if isinstance(one, KubeObject)]
    main = [obj for obj in plain if importer.resource and obj["kind"] == importer.resource.kind]

    def running(objects):
        written = list(map(sources.as_written, objects))
        return Running(
            name=identity.name, namespace=identity.namespace, releases=found, objects=written
        )

    queries = list(importer.related(running(main)))
    objects = [*main, *(obj for obj in plain if any(one.matches(obj) for one in queries))]
    imported = writing.manifest_for(
        component, importer, running(objects), _RENDERER, Capabilities()
    )
    return imported.manifest, [*(one.ref for one in releases), *map(Ref.of, objects)]


def _comparable(blueprint, refs, expand):
    """Labels and annotations of moorage's own say where a manifest came from, not what it does."""
    found = {}
    for resource in (one for one in blueprint.resources() if one.ref in refs):
        # What `settle` adds may follow from those.
        objects = [
            shown(replace(resource, settle=None) if isinstance(resource, KubeObject) else resource)
        ]
        if expand and not isinstance(resource, KubeObject):
            values = sources.without_our_keys(without_tokens(resource.merged_values))
            objects = _RENDERER.objects(resource, values, Capabilities())
        found[resource.ref] = [sources.without_our_keys(obj) for obj in objects]
    return found


def assert_round_trip(source, *, typed=True):
    """What each manifest deploys is imported as one that renders the same objects.

    With `typed`, it also has `helmValues` or `patches` only if the original has.
    """
    for original, manifest in zip(blueprints(source), _in_order(source), strict=True):
        document, refs = reimported(original)
        (again,) = blueprints(document)
        if _comparable(again, refs, False) != _comparable(original, refs, False):
            assert _comparable(again, refs, True) == _comparable(original, refs, True), document
        if typed and not _free_form(manifest.to_mapping()):
            assert _free_form(document) == {}


def _in_order(source):
    by_identity = {(one.kind, one.namespace, one.name): one for one in moorage.load(source)}
    found = (one.identity for one in blueprints(source))
    return [by_identity[one.kind, one.namespace, one.name] for one in found]


def _free_form(document):
    spec = document["spec"]
    return {key: spec[key] for key in spec if key.lower().endswith(("helmvalues", "patches"))}


def from_values(folder, chart, values, name, namespace=None):
    """`chart` is `NAME@VERSION`."""
    require_charts(chart.replace("@", "-"))
    (file := folder / "values.yaml").write_text(json.dumps(values))
    return moorage.import_values([file], chart, name=name, namespace=namespace)


def install(cluster, name, namespace, chart, values, *flags):
    """With plain Helm. `chart` is `NAME-VERSION`."""
    require_charts(chart)
    paths = (environment.charts_folder() / f"{chart}{end}" for end in ("", ".tgz"))
    path = next(one for one in paths if one.exists())
    flags = ("-n", namespace, "--create-namespace", "--values=-", *flags)
    cluster.helm("install", name, path, *flags, stdin=json.dumps(values))


def move_in(cluster, name, namespace, *flags, sandbox=False):
    """Imports, adopts with no hazard and no deletion, and then plans no change.

    Returns the manifest, and the plan of the adoption.
    """
    run = cluster.sandboxed if sandbox else cluster.run
    (document,) = read_yaml(run("import", name, "-n", namespace).expect(0).out, "import")
    plan = run("plan", document, "--adopt", "-o", "json", *flags).expect(0).json()
    (installation,) = plan["installations"]
    assert installation["hazards"] == []
    assert [one for one in installation["changes"] if one["action"] in ("delete", "replace")] == []
    run("apply", document, "--adopt", "--yes", "--no-wait", *flags).expect(0)
    run("plan", document, "--detailed-exitcode", *flags).expect(0)
    return document, installation
