"""Each hazard's advice, followed to the letter, leads to a run that is not refused."""

import re

import pytest
import yaml

from moorage.base.objects import merge
from moorage.blueprint import Hazard
from moorage.components.ceph import cluster, operator
from tests.ceph.findings import found
from tests.ceph.samples import DEVICE_SET, OLD_CEPH, ceph, node, obj, rook, sets, storage, volume
from tests.support.manifests import rendered, with_spec
from tests.support.paths import find


class Refusal:
    """A change, and what stands in its way. Following advice edits `after` or the scene."""

    def __init__(self, before, after, cluster=(), **scene):
        self.before, self.after, self.cluster, self.scene = before, after, list(cluster), scene
        self.allowed = set()

    def hazards(self):
        findings = found(self.before, self.after, cluster=self.cluster, **self.scene)
        assert [one for one in findings if getattr(one, "level", "") == "error"] == []
        return {
            one.name: one
            for one in findings
            if isinstance(one, Hazard) and not (one.overridable and one.name in self.allowed)
        }

    def set(self, changes):
        self.after = with_spec(self.after, changes)


def by(words, step):
    """For advice in words, with what a reader does about them."""

    def follow(refusal, hazard):
        assert words in hazard.advice
        step(refusal, hazard)

    return follow


def setting(changes):
    return lambda refusal, hazard: refusal.set(changes)


def allow(refusal, hazard):
    """The advice is work that moorage cannot see, after which the flag is the way on."""
    refusal.allowed.add(hazard.name)


def delete_the_others(refusal, hazard):
    refusal.cluster.clear()


def set_the_field(refusal, hazard):
    path, value = re.search(r"Set spec\.([\w.]+)(?::| to) (\S+)", hazard.advice).groups()
    refusal.set({path: yaml.safe_load(value)})


def set_to_the_number(path):
    def follow(refusal, hazard):
        refusal.set({path: yaml.safe_load(re.search(r"\d[\w.]*", hazard.advice)[0])})

    return follow


def add_the_block(refusal, hazard):
    refusal.set(yaml.safe_load(re.search(r"Add `(.*)` under spec", hazard.advice)[1]))


def take_the_steps(field):
    def follow(refusal, hazard):
        while hazard:
            version = re.search(r"to (\S+) first", hazard.advice)[1]
            step = Refusal(refusal.before, with_spec(refusal.before, {field: version}))
            assert step.hazards() == {}
            refusal.before = step.after
            hazard = refusal.hazards().get(hazard.name)

    return follow


def move_the_data(refusal, hazard):
    assert "Set enableCrushUpdates: true" in hazard.advice
    refusal.set({f"{POOL}.enableCrushUpdates": True})
    by("Do it while", allow)(refusal, refusal.hazards()[hazard.name])


def empty_the_pool(refusal, hazard):
    by("delete those first", delete_the_others)(refusal, hazard)
    by("allow it", allow)(refusal, refusal.hazards()[hazard.name])


def add_another_store(refusal, hazard):
    kept, wanted = (one["spec"]["objectStores"][0] for one in (refusal.before, refusal.after))
    refusal.set({"objectStores": [kept, wanted | {"name": "new", "storageClass": {"name": "new"}}]})


def raise_ceph(refusal, hazard):
    tag = re.search(r"cephImage.tag to (v\S+)", hazard.advice)[1]
    old, new = (
        ceph({"cephImage.tag": one}, helmChartVersion="v1.18.11") for one in ("v18.2.7", tag)
    )
    assert Refusal(old, new).hazards() == {}
    refusal.cluster = [its_cluster(new)]


def move_back(refusal, hazard):
    refusal.set({"namespace": re.search(r"operator (\S+)/", hazard.loss)[1]})
    refusal.before, refusal.cluster = refusal.after, []  # there it finds its own installation


def in_the_cluster(change):
    return lambda refusal, hazard: refusal.cluster.append(merge(refusal.cluster.pop(), change))


def its_cluster(document):
    return find(rendered(document), "CephCluster")


def storage_class(name, **fields):
    return obj("storage.k8s.io/v1", "StorageClass", name, provisioner="other", **fields)


def default(value):
    return {"metadata": {"annotations": {"storageclass.kubernetes.io/is-default-class": value}}}


def on_three_nodes(changes):
    return Refusal(None, ceph(changes), [*rendered(rook()), *map(node, "abc")], sandbox=False)


def on_host(*ranges):
    return ceph({"cluster.network": {"hostNetwork": True, "publicRanges": list(ranges)}})


def old_ceph(**spec):
    return ceph({"cephImage.tag": OLD_CEPH}, **spec)


BASE, POOL, STORE = ceph(), "blockPools[0]", "objectStores[0]"
SET = "cluster.storage.deviceSets[0]"
WIPE = "helmValues.cephClusterSpec.cleanupPolicy"

# By hazard, with a word after the colon where it has several texts of advice.
CLUSTER = {
    "format-all-disks": (
        lambda: Refusal(None, storage()),
        by("useAllDevices: true", setting({"cluster.storage.useAllDevices": True})),
    ),
    "widen-disks": (lambda: Refusal(BASE, storage(deviceFilter="^sd")), by("Check that", allow)),
    "too-few-nodes: mons": (
        lambda: on_three_nodes({"cluster.mon.count": 5}),
        by("Add nodes", lambda refusal, _: refusal.cluster.extend(map(node, "de"))),
    ),
    "too-few-nodes: copies": (
        lambda: on_three_nodes({f"{POOL}.replicatedSize": 4}),
        by("smaller failureDomain", setting({f"{POOL}.failureDomain": "osd"})),
    ),
    "single-copy": (
        lambda: Refusal(BASE, ceph({f"{POOL}.replicatedSize": 1})),
        set_to_the_number(f"{POOL}.replicatedSize"),
    ),
    "single-mon": (
        lambda: Refusal(BASE, ceph({"cluster.mon.count": 1})),
        set_to_the_number("cluster.mon.count"),
    ),
    "remove-pool: renamed": (
        lambda: Refusal(BASE, ceph({f"{POOL}.name": "other"})),
        by("change the name back", setting({f"{POOL}.name": "volumes"})),
    ),
    "remove-pool: in use": (
        lambda: Refusal(BASE, ceph(blockPools=[]), [volume(pool="volumes")]),
        empty_the_pool,
    ),
    "unprotect-pools": (
        lambda: Refusal(BASE, ceph({f"{STORE}.preservePoolsOnDelete": False})),
        by("Keep it true", setting({f"{STORE}.preservePoolsOnDelete": True})),
    ),
    "change-erasure-coding": (
        lambda: Refusal(BASE, ceph({f"{STORE}.dataPoolErasureDataChunks": 4})),
        by("add another under a new name", add_another_store),
    ),
    "move-data": (lambda: Refusal(BASE, ceph({f"{POOL}.failureDomain": "rack"})), move_the_data),
    "shrink-device-set": (lambda: Refusal(sets(), sets(count=2)), by("Allow it only", allow)),
    "change-encryption": (
        lambda: Refusal(sets(), storage(deviceSets=[DEVICE_SET], encrypted=True)),
        by("Keep the setting", setting({"cluster.storage.encrypted": False})),
    ),
    "change-network: provider": (lambda: Refusal(BASE, on_host()), by("Do it while", allow)),
    "change-network: ranges": (
        lambda: Refusal(on_host("10.0.0.0/16"), on_host("10.1.0.0/16")),
        by("allow it once", allow),
    ),
    "change-data-dir": (
        lambda: Refusal(BASE, ceph({"cluster.dataDirHostPath": "/srv/rook"})),
        set_the_field,
    ),
    "rename-cluster": (
        lambda: Refusal(ceph(helmValues={"clusterName": "rook-ceph"}), BASE),
        set_the_field,
    ),
    "shared-namespace": (
        lambda: Refusal(None, BASE, [its_cluster(ceph(helmValues={"clusterName": "first"}))]),
        by(
            "another namespace and dataDirHostPath",
            setting({"namespace": "second", "cluster.dataDirHostPath": "/var/lib/second"}),
        ),
    ),
    "shared-data-dir": (
        lambda: Refusal(None, BASE, [its_cluster(ceph(namespace="first"))]),
        by("own dataDirHostPath", setting({"cluster.dataDirHostPath": "/var/lib/second"})),
    ),
    "second-default-class": (
        lambda: Refusal(
            BASE,
            ceph({f"{POOL}.storageClass.isDefault": True}),
            [merge(storage_class("theirs"), default("true"))],
        ),
        by("the default annotation there", in_the_cluster(default(None))),
    ),
    "change-operator": (lambda: Refusal(ceph(operatorNamespace="ops"), BASE), set_the_field),
    "change-operator: prefix": (
        lambda: Refusal(ceph(helmValues={"csiDriverNamePrefix": "mine"}), BASE),
        set_the_field,
    ),
    "downgrade-ceph": (lambda: Refusal(BASE, old_ceph()), set_the_field),
    "unrotated-keys": (lambda: Refusal(old_ceph(), BASE), set_the_field),
    "omitted-version": (lambda: Refusal(BASE, ceph(cephImage={})), add_the_block),
    "arm-cleanup": (
        lambda: Refusal(BASE, ceph({WIPE: {"confirmation": "yes-really-destroy-data"}})),
        by("Remove it from helmValues", setting({WIPE: {}})),
    ),
    "destroy-ceph": (
        lambda: Refusal(BASE, None),
        by("Pass --delete-data", lambda refusal, _: refusal.scene.update(delete_data=True)),
    ),
    "storage-in-use": (
        lambda: Refusal(BASE, None, [volume()], delete_data=True),
        by("Delete them first", delete_the_others),
    ),
    "skip-rook-version": (
        lambda: Refusal(old_ceph(helmChartVersion="v1.17.9"), old_ceph()),
        take_the_steps("helmChartVersion"),
    ),
    "downgrade-rook": (
        lambda: Refusal(BASE, ceph(helmChartVersion="v1.19.10")),
        set_to_the_number("helmChartVersion"),
    ),
    "shrink-volume": (lambda: Refusal(sets(), sets(size="1Gi")), set_to_the_number(f"{SET}.size")),
    "change-storage-class": (
        lambda: Refusal(sets(), sets(storageClass="io2")),
        by("Keep the class", setting({f"{SET}.storageClass": "gp3"})),
    ),
    "volume-cannot-grow": (
        lambda: Refusal(sets(), sets(size="1Ti"), [storage_class("gp3")]),
        by("Set allowVolumeExpansion", in_the_cluster({"allowVolumeExpansion": True})),
    ),
}

OPERATOR = {
    "abandon-clusters": (
        lambda: Refusal(rook(), None, [its_cluster(BASE)]),
        by("first", delete_the_others),
    ),
    "second-operator": (
        lambda: Refusal(None, rook(namespace="other"), rendered(rook())),
        by("Keep the operator where it is", move_back),
    ),
    "remove-driver": (
        lambda: Refusal(rook(), rook({"csi.enableRbdDriver": False}), [volume()]),
        by("delete the volumes first", delete_the_others),
    ),
    "ceph-too-old": (
        lambda: Refusal(
            rook(operatorVersion="v1.18.11"),
            rook(operatorVersion="v1.19.10"),
            [its_cluster(ceph({"cephImage.tag": "v18.2.7"}, helmChartVersion="v1.18.11"))],
        ),
        raise_ceph,
    ),
    "abandon-crds": (
        lambda: Refusal(rook(crdsEnabled=True), rook()),
        by("Keep spec.crdsEnabled: true", setting({"crdsEnabled": True})),
    ),
    "skip-rook-version": (
        lambda: Refusal(rook(operatorVersion="v1.17.9"), rook()),
        take_the_steps("operatorVersion"),
    ),
    "downgrade-rook": (
        lambda: Refusal(rook(), rook(operatorVersion="v1.19.10")),
        set_to_the_number("operatorVersion"),
    ),
}
CASES = {"cluster": CLUSTER, "operator": OPERATOR}


@pytest.mark.parametrize(("kind", "cases"), [(cluster, CLUSTER), (operator, OPERATOR)], ids=CASES)
def test_every_hazard_has_a_case(kind, cases):
    assert {one.name for one in kind.component.hazards} == {key.split(":")[0] for key in cases}


@pytest.mark.parametrize(("kind", "key"), [(kind, key) for kind in CASES for key in CASES[kind]])
def test_the_advice_leads_on(kind, key):
    make, follow = CASES[kind][key]
    refusal = make()
    follow(refusal, refusal.hazards()[key.split(":")[0]])
    assert refusal.hazards() == {}
