"""Which Ceph goes with which Rook, and the way to the release that closes CVE-2025-30156."""

import re

import pytest

from moorage.base.objects import dig
from tests.ceph.findings import hazards
from tests.ceph.samples import ceph, rook
from tests.support.manifests import errors, notices, rendered
from tests.support.paths import find


def pair(rook_version, tag, **image):
    return ceph(helmChartVersion=rook_version, cephImage=({"tag": tag} if tag else {}) | image)


@pytest.mark.parametrize(
    ("rook_version", "tag", "needed"),
    [
        ("v1.16.6", "v19.2.6", "1.19.9"),
        ("v1.18.11", "v19.2.7-20261001", "1.19.9"),
        ("v1.18.11", "v20.2.4", "1.19.9"),
        ("v1.18.11", "v19", "1.19.9"),
        ("v1.19.8", None, "1.19.9"),
        ("v1.20.2", None, "1.20.5"),
        ("v1.20.4", "v19.2.6", "1.20.5"),
    ],
)
def test_a_ceph_whose_keys_rook_cannot_manage_is_refused(rook_version, tag, needed):
    assert f"Use Rook {needed} or later" in errors(pair(rook_version, tag))


@pytest.mark.parametrize(
    ("rook_version", "tag"),
    [("v1.18.11", "v19.2.5"), ("v1.20.2", "v20.2.3"), ("v1.19.9", "v20.2.4"), ("v1.20.5", None)],
)
def test_the_neighbouring_pairs_are_accepted(rook_version, tag):
    assert "AES256K" not in notices(pair(rook_version, tag))


@pytest.mark.parametrize(
    "source",
    [
        [rook(operatorVersion="v1.20.4"), ceph()],
        ceph(
            {"helmValues.cephClusterSpec.cephVersion.image": "c:v19.2.6"},
            helmChartVersion="v1.18.11",
        ),
        ceph(
            {"cephImage.tag": "v19.2.3", "helmValues.cephImage.tag": "v19.2.6"},
            helmChartVersion="v1.19.8",
        ),
    ],
)
def test_the_operator_and_helm_values_count_too(source):
    assert "cannot manage the AES256K keys" in errors(source)


def test_a_bad_pair_that_runs_already_has_a_way_up():
    assert "allowUnsupported: true" in errors(pair("v1.17.9", "v19.2.6"))
    assert "cannot manage" in notices(pair("v1.17.9", "v19.2.6", allowUnsupported=True))


@pytest.mark.parametrize(("version", "fixed"), [("v1.19.9", "1.19.10"), ("v1.20.5", "1.20.6")])
def test_a_faulty_rook_is_warned_about(version, fixed):
    assert f"It is fixed in {fixed}" in notices(rook(operatorVersion=version))


@pytest.mark.parametrize(("rook_version", "tag"), [("v1.17.9", "v19.2.3"), ("v1.20.6", "v19.2.2")])
def test_a_rotation_that_nothing_would_carry_out_is_refused(rook_version, tag):
    changes = {"cephImage.tag": tag, "cluster.daemonKeyGeneration": 2}
    assert "would rotate nothing" in errors(ceph(changes, helmChartVersion=rook_version))


@pytest.mark.parametrize(("version", "tag"), [("v1.19.10", "v19.2.3"), ("v1.20.6", "v20.2.2")])
def test_the_advice_on_the_cve_ends_in_new_keys(version, tag):
    before = pair(version, tag)
    fixed, field = re.search(r"use (v[\d.]+\d)\..* raise spec\.(\S+)", notices(before)).groups()
    assert hazards(before, pair(version, fixed)) == ["unrotated-keys"]
    after = ceph({"cephImage.tag": fixed, field: 2}, helmChartVersion=version)
    assert (hazards(before, after), notices(after)) == ([], "")
    assert dig(find(rendered(after), "CephCluster"), "spec", "security", "cephx") == {
        "csi": {"keyType": "aes"},
        "daemon": {"keyRotationPolicy": "KeyGeneration", "keyGeneration": 2},
    }
