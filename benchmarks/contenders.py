"""The same releases, with the same charts and values, as each tool is told about them."""

import json
import shlex
import sys
from pathlib import Path

import moorage
from moorage.base import tools
from moorage.blueprint.masking import without_tokens
from moorage.charts.documents import dump_yaml
from moorage.charts.rendering import Renderer
from moorage.run import order

HELMFILE = tools.Package("helmfile", "1.5.2")
MOORAGE = str(Path(sys.executable).with_name("moorage"))


def _manifest(kind, name, **spec):
    return {
        "apiVersion": "moorage/v1",
        "kind": kind,
        "metadata": {"name": name},
        "spec": {"createNamespace": True, **spec},
    }


def temporal(name, replicas=1):
    database = {
        "host": f"{name}.example.com",
        "username": "temporal",
        "password": {"value": "benchmark"},
    }
    return _manifest(
        "KubernetesTemporal",
        name,
        version="1.6.0",
        database={"backend": "postgresql", "externalDatabase": database},
        services={"frontend": {"replicas": replicas}},
    )


def clickhouse(name):
    return _manifest("KubernetesClickHouse", name, namespace=name, version="25.8")


def the_stack(replicas=3):
    return [
        _manifest("KubernetesGhaRunnerScaleSetController", "arc", helmChartVersion="0.14.2"),
        _manifest("KubernetesAltinityOperator", "altinity", helmChartVersion="0.25.6"),
        temporal("temporal", replicas),
    ]


def command(tool, manifests, folder):
    """Writes the tool's input into the folder, and returns the command that deploys it."""
    if tool == "moorage":
        (folder / "manifests.yaml").write_text(dump_yaml(manifests))
        return [MOORAGE, "apply", "--sandbox", "--yes", folder / "manifests.yaml"]
    renderer, releases = Renderer(), []
    for member in order.assemble(moorage.load(manifests)):
        for release in member.blueprint.releases():
            values = folder / f"{release.name}.json"
            values.write_text(json.dumps(without_tokens(release.merged_values)))
            chart = str(renderer.store.get(release.chart).source)
            releases.append(
                {
                    "name": release.name,
                    "namespace": release.namespace,
                    "chart": chart,
                    "values": [str(values)],
                }
            )
    helm = renderer.helm.program
    if tool == "helm":
        lines = (
            [
                helm,
                "upgrade",
                "--install",
                one["name"],
                one["chart"],
                "-n",
                one["namespace"],
                "-f",
                *one["values"],
                "--create-namespace",
                "--no-hooks",
            ]
            for one in releases
        )
        return ["sh", "-c", " && ".join(map(shlex.join, lines))]
    (folder / "helmfile.yaml").write_text(dump_yaml([{"releases": releases}]))
    helmfile = tools.locate("helmfile", HELMFILE)
    return [
        helmfile,
        "--helm-binary",
        helm,
        "--file",
        folder / "helmfile.yaml",
        "sync",
        "--skip-deps",
        "--sync-args=--no-hooks",
    ]
