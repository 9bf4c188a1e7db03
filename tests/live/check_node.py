"""The node tells the truth, so that a wait on it can fail."""

import pytest

from moorage.base.objects import dig
from tests.live.images import RCLONE, SERVER_VERSION
from tests.support.cluster import eventually

TOOLS = f"temporalio/admin-tools:{SERVER_VERSION}"


def shell(script, **more):
    return {"command": ["sh", "-ec", script], **more}


CASES = {
    "no-stand-in": ({"image": "redis:7"}, "waiting", "ErrImagePull"),
    "may-be-root": (
        {"securityContext": {"runAsNonRoot": True}},
        "waiting",
        "CreateContainerConfigError",
    ),
    "own-user": (shell('exit "$(id -u)"', securityContext={"runAsUser": 77}), "terminated", 77),
    "read-only": (shell("touch /tmp/a; touch /a || touch /usr/a || exit 5"), "terminated", 5),
    "not-alive": (
        {"livenessProbe": {"tcpSocket": {"port": 1}, "failureThreshold": 1}},
        "terminated",
        143,
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_a_container_ends_up_as_it_would_on_a_kubelet(node, name):
    container, state, expected = CASES[name]
    detail = "reason" if state == "waiting" else "exitCode"
    cluster = node.cluster
    spec = {"restartPolicy": "Never", "containers": [{"name": "only", "image": TOOLS} | container]}
    metadata = {"name": name, "namespace": "default"}
    cluster.put({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})

    def seen():
        return dig(
            cluster.get("Pod", name, "default"),
            "status",
            "containerStatuses",
            0,
            "state",
            state,
            detail,
        )

    assert eventually(seen) == expected
    cluster.delete("Pod", name, "default")


def test_a_cron_jobs_pod_fills_its_volume_reaches_the_bucket_and_shows_its_logs(node, s3):
    cluster, bucket = node.cluster, s3.bucket("node")
    bucket.write("in/note", b"one\ntwo\n")
    remote = {"ENDPOINT": s3.tls_endpoint, "ACCESS_KEY_ID": s3.key_id, "SECRET_ACCESS_KEY": s3.key}
    cluster.put_secret("bucket", "default", remote | {"PROVIDER": "Other"})
    cluster.put_secret("authority", "default", {"pem": s3.authority.pem})
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "64Ki"}}}
    volumes = {
        "small": {"ephemeral": {"volumeClaimTemplate": {"spec": claim}}},
        "absent": {"configMap": {"name": "absent", "optional": True}},
        "ca": {"secret": {"secretName": "authority"}},
    }
    common = {
        "image": f"rclone/rclone:{RCLONE.version}",
        "envFrom": [{"prefix": "RCLONE_S3_", "secretRef": {"name": "bucket"}}],
        "volumeMounts": [{"name": name, "mountPath": f"/{name}"} for name in volumes],
    }
    first = "ls /absent; ! command -v bash; head -c 99999 /dev/zero >/small/big || wc -c /small/big"
    last = "rclone -q --ca-cert /ca/pem move :s3:node/in :s3:node/out; echo moved; echo done"
    pod = {
        "restartPolicy": "Never",
        "initContainers": [shell(first, name="first", **common)],
        "containers": [shell(last, name="last", **common)],
        "volumes": [{"name": name} | source for name, source in volumes.items()],
    }
    job = {"spec": {"backoffLimit": 0, "template": {"spec": pod}}}
    spec = {"schedule": "* * * * *", "jobTemplate": job}
    metadata = {"name": "tick", "namespace": "default"}
    cluster.put({"apiVersion": "batch/v1", "kind": "CronJob", "metadata": metadata, "spec": spec})
    eventually(
        lambda: dig(cluster.get("CronJob", "tick", "default"), "status", "lastSuccessfulTime"), 120
    )
    logs = ("logs", f"job/{cluster.names('Job', 'default')[0]}", "--container")
    assert cluster.kubectl(*logs, "first").endswith("65536 /small/big\n")
    assert cluster.kubectl(*logs, "last", "--tail=1") == "done\n"
    assert (bucket.list(), bucket.read("out/note")) == (["out/note"], b"one\ntwo\n")
    bucket.delete("out")
    assert bucket.list() == []
    cluster.delete("CronJob", "tick", "default")
