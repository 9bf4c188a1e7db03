"""`--only`: all manifests are loaded with their overlays, and a verb acts on some."""

import pytest
import typer

import moorage
from moorage.cli import app
from tests.support.cli import cli
from tests.support.manifests import manifest

DATABASE = manifest("KubernetesClickHouse", "db", {})
BASE = (
    DATABASE,
    manifest("KubernetesClickHouse", "logs", {}),
    manifest("KubernetesTemporal", "db", {}),
)


def test_an_overlay_for_the_others_is_no_error():
    overlays = [
        manifest(one["kind"], one["metadata"]["name"], {"namespace": "prod"}) for one in BASE
    ]
    loaded = moorage.load(BASE, overlays=overlays, only=["logs", "KubernetesTemporal/db"])
    assert [(one.name, one.namespace) for one in loaded] == [("logs", "prod"), ("db", "prod")]


@pytest.mark.parametrize(("name", "cause"), [("db", "fits several"), ("dbs", "fits no manifest")])
def test_a_name_must_fit_one(name, cause):
    error = cli("validate", *BASE, "--only", name).expect(1).err
    assert cause in error and "KubernetesTemporal/db" in error


def test_every_command_that_takes_manifests_has_it():
    def commands(command):
        yield command
        for inner in getattr(command, "commands", {}).values():
            yield from commands(inner)

    flags = [
        {flag for one in c.params for flag in one.opts}
        for c in commands(typer.main.get_command(app.build()))
    ]
    taking = [some for some in flags if "--overlay" in some]
    assert len(taking) > 20
    assert all("--only" in some for some in taking)


def test_the_others_are_not_taken_for_removed(tmp_path):
    both = BASE[:2]
    plan = moorage.plan(moorage.load(both, only=["logs"]), against=both)
    assert [(one.identity.name, one.pending) for one in plan.installations] == [("logs", ())]
    cli("export", "tofu", *both, "--out", tmp_path / "module").expect(0)
    partly = cli("export", "tofu", *both, "--out", tmp_path / "module", "--only", "logs")
    assert "also holds KubernetesClickHouse/db" in partly.expect(1).err
