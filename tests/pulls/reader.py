"""The read-only account that the manual offers, made as the manual says."""

import json

from tests.support.cli import cli
from tests.support.cluster import eventually
from tests.support.upstream import ROOT

TO_COPY = ROOT / "docs" / "pull-requests"


def reader_kubeconfig(cluster):
    cluster.kubectl("apply", "-f", TO_COPY / "reader.yaml")
    config = json.loads(cluster.kubeconfig.read_text())
    token = cluster.kubectl("create", "token", "reader", "-n", "moorage", "--duration=2h")
    config["users"][0]["user"] = {"token": token.strip()}
    file = cluster.folder / "reader"
    file.write_text(json.dumps(config))
    eventually(lambda: cli("list", "--kubeconfig", file).code == 0)
    return file
