"""`verify` of a Ceph cluster: its scripts as real processes. test_lifecycle.py runs its Jobs."""

import hashlib
import hmac
import os
import re
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from moorage.base.objects import dig, merge
from tests.ceph.samples import NEWEST, ceph, obj
from tests.support.manifests import blueprint, rendered
from tests.support.rules import READY_POD, pods_of
from tests.support.scenes import StaticCluster

IMAGE = "quay.io/ceph/ceph:v19.2.6"
SECRET = "the-secret-key"


def checks(document=None):
    return list(blueprint(document or ceph()).verification())


def container(check):
    return dig(check.job, "spec", "template", "spec", "containers", 0)


def last_words(command, **variables):
    env = {"PATH": os.environ["PATH"], **variables}
    done = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
    said = (done.stdout + done.stderr).strip()
    assert bool(said) == bool(done.returncode)
    assert SECRET not in said
    return said.rpartition("\n")[2]


@pytest.mark.parametrize(
    ("link", "said"),
    [
        (None, ""),
        ("missing/folder", "The volume cannot be written. dd: .*No such file or directory"),
    ],
)
def test_the_volume_script_writes_and_reads(tmp_path, link, said):
    if link:
        (tmp_path / "sample").symlink_to(link)
    command = [*container(checks()[1])["command"][:-1], tmp_path]
    assert re.fullmatch(said, last_words(command, TMPDIR=str(tmp_path)))


def test_the_volume_script_notices_other_data(tmp_path):
    (tmp_path / "dd").write_text('#!/bin/sh\necho other >"${2#of=}"\n')
    (tmp_path / "dd").chmod(0o755)
    command = [*container(checks()[1])["command"][:-1], tmp_path]
    said = last_words(command, TMPDIR=str(tmp_path), PATH=f"{tmp_path}:{os.environ['PATH']}")
    assert said == "The volume gives back other data than was written"


class Gateway(BaseHTTPRequestHandler):
    """Keeps one object, for requests whose signature fits what arrived."""

    def is_signed(self, body):
        form = r"Credential=id/(\S+), SignedHeaders=(\S+), Signature=(\w+)"
        scope, names, signature = re.search(form, self.headers["authorization"]).groups()
        lines = "".join(f"{name}:{self.headers[name]}\n" for name in names.split(";"))
        request = f"{self.command}\n{self.path}\n\n{lines}\n{names}\n"
        digest = hashlib.sha256((request + hashlib.sha256(body).hexdigest()).encode()).hexdigest()
        text, key = f"AWS4-HMAC-SHA256\n{self.headers['x-amz-date']}\n{scope}\n{digest}", b"AWS4"
        key += SECRET.encode()
        for part in scope.split("/"):
            key = hmac.digest(key, part.encode(), "sha256")
        return hmac.digest(key, text.encode(), "sha256").hex() == signature

    def do_PUT(self):
        body = self.rfile.read(int(self.headers["content-length"] or 0))
        is_signed = self.is_signed(body)
        self.server.kept = self.server.kept or body
        self.send_response(200 if is_signed else 403)
        self.end_headers()
        self.wfile.write(self.server.kept if is_signed else b"<Code>SignatureDoesNotMatch</Code>")

    def do_GET(self):
        self.do_PUT()


@pytest.mark.parametrize(
    ("key", "kept", "said"),
    [
        (SECRET, b"", ""),
        ("another", b"", "The bucket cannot be written. 403 SignatureDoesNotMatch"),
        (SECRET, b"stale", "The bucket gives back other data than was written"),
    ],
)
def test_the_bucket_script_writes_and_reads(key, kept, said):
    command = [sys.executable, *container(checks()[3])["command"][1:]]
    with HTTPServer(("127.0.0.1", 0), Gateway) as server:
        server.kept = kept
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        bucket = {"BUCKET_HOST": "127.0.0.1", "BUCKET_PORT": str(server.server_port)}
        keys = {"AWS_ACCESS_KEY_ID": "id", "AWS_SECRET_ACCESS_KEY": key}
        found = last_words(command, BUCKET_NAME="b", **bucket, **keys)
        server.shutdown()
    assert found == said


def test_the_jobs_take_the_mirror_and_the_pods_settings():
    pods = {"labels": {"team": "a"}, "priorityClassName": "high"}
    for check in checks(ceph(imageRegistry="mirror.example.com", pods=pods))[1:]:
        template = check.job["spec"]["template"]
        assert container(check)["image"] == "mirror.example.com/ceph/ceph:v19.2.6"
        assert template["metadata"]["labels"]["team"] == "a"
        assert template["spec"]["priorityClassName"] == "high"


@pytest.mark.parametrize(
    ("settings", "is_copied"),
    [
        ({}, False),
        ({"reclaimPolicy": "Retain"}, True),
        ({"parameters": {"bucketName": "orders"}}, True),
    ],
)
def test_no_bucket_is_kept_and_none_of_the_users_is_written_to(settings, is_copied):
    document = ceph({"objectStores[0].storageClass": {"name": "bucket", **settings}})
    *copies, claim = checks(document)[3].helpers(StaticCluster(rendered(document)))
    assert claim["kind"] == "ObjectBucketClaim"
    assert claim["spec"]["storageClassName"] == ("bucket.moorage-verify" if is_copied else "bucket")
    assert [
        (one["reclaimPolicy"], one["parameters"]["objectStoreName"], one["provisioner"])
        for one in copies
        if "bucketName" not in one["parameters"]
    ] == [("Delete", "s3", "rook-ceph.ceph.rook.io/bucket")] * is_copied


_ROTATING = {"cephx": {"daemon": {"keyRotationPolicy": "KeyGeneration", "keyGeneration": 2}}}
_BEHIND = {"metadata": {"labels": {"rook-version": "v1.19.10"}}}


@pytest.mark.parametrize(
    ("of_cluster", "of_daemon", "reason"),
    [
        ({}, {}, ""),
        ({}, _BEHIND, "has rook-version v1.19.10"),
        ({}, _BEHIND | {"spec": {"replicas": 0}}, ""),
        ({}, {"metadata": {"labels": {"ceph-version": "19.2.3-0"}}}, "has ceph-version 19.2.3-0"),
        ({}, {"status": {"availableReplicas": 0}}, "rook-ceph-osd-0: "),
        ({"status": {"version": {"image": "old"}}}, {}, "has not started on"),
        ({"status": {"ceph": {"health": "HEALTH_ERR"}}}, {}, "HEALTH_ERR"),
        ({"spec": {"security": _ROTATING}}, {}, "a key of generation 2"),
    ],
)
def test_it_waits_until_rook_has_reached_every_daemon(of_cluster, of_daemon, reason):
    def made(api_version, kind, name, labels=None, **fields):
        seen = {"metadata": {"generation": 1}, "status": {"observedGeneration": 1}}
        return merge(obj(api_version, kind, name, "rook-ceph", labels, **fields), seen)

    version = {"image": IMAGE, "version": "19.2.6-0"}
    status = {"phase": "Ready", "ceph": {"health": "HEALTH_OK"}, "version": version}
    spec = {"cephVersion": {"image": IMAGE}}
    labels = {"rook_cluster": "rook-ceph", "rook-version": NEWEST, "ceph-version": "19.2.6-0"}
    counts = dict.fromkeys(("replicas", "updatedReplicas", "availableReplicas"), 1)
    operator = pods_of({"name": "rook-ceph-operator", "image": f"rook/ceph:{NEWEST}"})
    live = [
        merge(made("ceph.rook.io/v1", "CephCluster", "ceph", spec=spec, status=status), of_cluster),
        merge(made("apps/v1", "Deployment", "rook-ceph-osd-0", labels, status=counts), of_daemon),
        made("apps/v1", "Deployment", "rook-ceph-operator", spec=operator),
        made("v1", "Pod", "osd", {"app": "rook-ceph-osd"}, status=READY_POD),
    ]
    health = checks()[0].ask(StaticCluster(live))
    assert (health.state == "ready") == (not reason)
    assert reason in health.reason
