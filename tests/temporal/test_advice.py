"""Each hazard's advice, followed to the letter, leads to a run that is not refused."""

import copy
import json
import re

import pytest
import yaml

from moorage.base.objects import merge
from moorage.blueprint import Hazard
from moorage.components.temporal import component
from tests.support import scenes
from tests.support.manifests import rendered, with_spec
from tests.support.paths import find
from tests.temporal.pod_proofs import ARCHIVAL
from tests.temporal.samples import (
    CASSANDRA,
    EMBEDDED_POSTGRESQL,
    EXTERNAL_CASSANDRA,
    OLD,
    SEARCH,
    temporal,
)

DB = "database.externalDatabase"
# This needs a cluster, so test_lifecycle.py follows its advice.
ELSEWHERE = {"lost-password"}


def lasting(document):
    hook = "helm.sh/hook"
    objects = (obj for obj in rendered(document) if obj["kind"] not in ("Job", "Namespace"))
    return [
        copy.deepcopy(obj)
        for obj in objects
        if hook not in (obj["metadata"].get("annotations") or {})
    ]


class Refusal:
    """A change, and what stands in its way. Following advice edits `after` or `cluster`."""

    def __init__(self, before, after, cluster=()):
        self.before, self.after, self.cluster = before, after, list(cluster)
        self.live, self.allowed = lasting(before) if before else [], set()

    def hazards(self):
        found = scenes.findings(
            None, self.after, objects_of=lasting, live=self.live, cluster=self.cluster
        )
        hazards = (one for one in found if isinstance(one, Hazard))
        return {
            one.name: one for one in hazards if not (one.overridable and one.name in self.allowed)
        }

    def set(self, changes):
        self.after = with_spec(self.after, changes)


def claims(document, store, count=1):
    spec = find(lasting(document), f"StatefulSet/t-{store}")["spec"]
    claim = spec["volumeClaimTemplates"][0]["spec"]
    metadata = {"namespace": "ns", "labels": spec["selector"]["matchLabels"]}
    head = {
        "apiVersion": "v1",
        "kind": "PersistentVolumeClaim",
        "spec": claim,
        "status": {"phase": "Bound"},
    }
    return [head | {"metadata": metadata | {"name": f"data-t-{store}-{n}"}} for n in range(count)]


def storage_class(**fields):
    return {
        "apiVersion": "storage.k8s.io/v1",
        "kind": "StorageClass",
        "metadata": {"name": "slow"},
        **fields,
    }


def store(**settings):
    return temporal(
        EMBEDDED_POSTGRESQL, {f"database.embedded.{key}": value for key, value in settings.items()}
    )


def with_claims(before, after, *more):
    return Refusal(before, after, [*claims(before, "postgresql"), *more])


def set_the_field(refusal, hazard):
    path, value = re.search(r"Set spec\.(\S+): (\S+?)\.?( |$)", hazard.advice).group(1, 2)
    refusal.set({path: yaml.safe_load(value)})


def keep(path):
    def follow(refusal, hazard):
        assert hazard.advice.startswith("Keep the")
        value = refusal.before["spec"]
        for step in path.split("."):
            value = value.get(step) if value else None
        refusal.set({path: value})

    return follow


def allow_after(words):
    """The advice is work that moorage cannot see, after which the flag is the way on."""

    def follow(refusal, hazard):
        assert words in hazard.advice
        refusal.allowed.add(hazard.name)

    return follow


def take_the_steps(refusal, hazard):
    for version in re.findall(r"\d+\.\d+\.\d+", hazard.advice):
        step = Refusal(refusal.before, temporal(version=version))
        assert step.hazards() == {}
        refusal.before, refusal.live = step.after, lasting(step.after)


def patch_the_claims(refusal, hazard):
    patch = json.loads(re.search(r"-p '(.*)'", hazard.advice)[1])
    refusal.cluster = [
        merge(obj, patch) if obj["metadata"]["name"] in hazard.advice.split() else obj
        for obj in refusal.cluster
    ]


def allow_expansion(refusal, hazard):
    assert "allowVolumeExpansion" in hazard.advice
    refusal.cluster[-1] = storage_class(allowVolumeExpansion=True)
    patch_the_claims(refusal, refusal.hazards()["grow-volume"])


def move_out_of_the_release(refusal, hazard):
    assert "database outside the release" in hazard.advice
    refusal.after = temporal(EXTERNAL_CASSANDRA, SEARCH, version=OLD)
    refusal.allowed |= set(refusal.hazards())


def unreadable():
    refusal = Refusal(temporal(), temporal())
    find(refusal.live, "ConfigMap/t-config")["data"]["config_template.yaml"] = "persistence: ["
    return refusal


def bundled(name, **values):
    return temporal({f"helmValues.{name}": {"enabled": True, **values}}, version=OLD)


def secret(name):
    return {f"{DB}.password": {"secretRef": {"name": name, "key": "password"}}}


THREE = temporal(CASSANDRA, {"cassandraReplicas": 3})
SLOW = {"storageClass": "slow"}
CASES = {
    "change-shards": (
        lambda: Refusal(temporal(), temporal({"numHistoryShards": 4})),
        set_the_field,
    ),
    "change-database": (
        lambda: Refusal(temporal(), temporal({"database.databaseName": "main"})),
        keep("database"),
    ),
    "change-database-host": (
        lambda: Refusal(temporal(), temporal({f"{DB}.port": 7777})),
        allow_after("Allow it"),
    ),
    "change-visibility": (
        lambda: Refusal(temporal(), temporal({"database.visibilityName": "lists"})),
        keep("database"),
    ),
    "shared-database": (
        lambda: Refusal(None, temporal(), lasting(temporal(name="other"))),
        lambda refusal, hazard: refusal.set(
            {one: f"own_{len(one)}" for one in re.findall(r"spec\.([\w.]+)", hazard.advice)}
        ),
    ),
    "skip-version": (lambda: Refusal(temporal(version=OLD), temporal()), take_the_steps),
    "downgrade": (lambda: Refusal(temporal(), temporal(version="1.1.1")), keep("version")),
    "unmigrated-schema": (
        lambda: Refusal(
            temporal(version="1.1.1"), temporal({"database.disableAutoSchemaSetup": True})
        ),
        allow_after("update-schema"),
    ),
    "remove-store-nodes": (
        lambda: Refusal(THREE, temporal(CASSANDRA), claims(THREE, "cassandra", 3)),
        allow_after("nodetool decommission"),
    ),
    "change-store-version": (
        lambda: Refusal(store(), store(version="17")),
        lambda refusal, hazard: refusal.set(
            {"database.embedded.version": re.search(r'version: "(.*?)"', hazard.advice)[1]}
        ),
    ),
    "shrink-volume": (
        lambda: with_claims(store(), store(diskSize="1Gi")),
        lambda refusal, hazard: refusal.set(
            {"database.embedded.diskSize": hazard.advice.split()[-1]}
        ),
    ),
    "grow-volume": (lambda: with_claims(store(), store(diskSize="30Gi")), patch_the_claims),
    "volume-cannot-grow": (
        lambda: with_claims(store(**SLOW), store(diskSize="30Gi", **SLOW), storage_class()),
        allow_expansion,
    ),
    "change-storage-class": (
        lambda: with_claims(store(**SLOW), store(storageClass="fast")),
        keep("database"),
    ),
    "take-volumes": (
        lambda: Refusal(None, store(), claims(store(), "postgresql")),
        lambda refusal, hazard: "delete those claims" in hazard.advice and refusal.cluster.clear(),
    ),
    "erase-unpersisted": (
        lambda: Refusal(bundled("elasticsearch"), bundled("elasticsearch", esJavaOpts="-Xmx2g")),
        allow_after("Copy the data out"),
    ),
    "replace-bundled-store": (
        lambda: Refusal(bundled("cassandra"), temporal(CASSANDRA, version=OLD)),
        move_out_of_the_release,
    ),
    "delete-data": (
        lambda: Refusal(bundled("prometheus"), temporal(version=OLD)),
        allow_after("Copy"),
    ),
    "rename-services": (
        lambda: Refusal(temporal({"helmValues.fullnameOverride": ""}), temporal()),
        set_the_field,
    ),
    "delete-password": (
        lambda: Refusal(
            temporal({f"{DB}.password": "some-text"}), temporal(secret("t-db-password"))
        ),
        lambda refusal, hazard: "another name" in hazard.advice and refusal.set(secret("a-copy")),
    ),
    "stop-archival": (
        lambda: Refusal(temporal(ARCHIVAL), temporal()),
        lambda refusal, hazard: "Keep spec.archival" in hazard.advice and refusal.set(ARCHIVAL),
    ),
    "unreadable-config": (unreadable, allow_after("Compare them")),
}


def test_every_hazard_has_a_case():
    general = {"omitted-version"}
    assert {one.name for one in component.hazards} - general == set(CASES) | ELSEWHERE


@pytest.mark.parametrize("name", CASES)
def test_the_advice_leads_on(name):
    make, follow = CASES[name]
    refusal = make()
    follow(refusal, refusal.hazards()[name])
    assert refusal.hazards() == {}
