"""The Kubernetes provider for a Planton stack input, and the cluster that a provider leads to."""

from __future__ import annotations

import contextlib
import json
import os
import sys
import tempfile
from collections.abc import Iterator

import pulumi
import pulumi_kubernetes
from pulumi.runtime.mocks import MockMonitor

from moorage.base.objects import Json, dig, kubeconfig_with, merge
from moorage.engines.kube.api.kubeconfig import Kubeconfig, insists_on_terminal
from moorage.errors import MoorageError
from moorage.manifest.model import camel


def provider(
    *, kubeconfig: pulumi.Input[str] | None, context: str | None
) -> pulumi_kubernetes.Provider:
    """`kubeconfig` is a file's path, or its text as a secret."""
    if isinstance(kubeconfig, str):
        connection = Kubeconfig(kubeconfig).connection(context or "")
        if insists_on_terminal(connection.user):
            text = kubeconfig_text(connection.cluster, connection.user)
            kubeconfig, context = pulumi.Output.secret(text), None
    # Namespaces, CRDs and passwords outlive a destroy, and the next update must take them back.
    return pulumi_kubernetes.Provider(
        "moorage", kubeconfig=kubeconfig, context=context, upsert_existing_objects=True
    )


def settings_of(given: pulumi.ProviderResource | None) -> pulumi.Output[Json]:
    """Those that choose its cluster. They are unknown in a preview that has yet to make it."""
    names = ("kubeconfig", "context", "cluster", "render_yaml_to_directory")
    config = pulumi.Config("kubernetes")
    return pulumi.Output.all(
        **{name: vars(given).get(name) if given else config.get(camel(name)) for name in names}
    )


@contextlib.contextmanager
def kubeconfig_of(settings: Json) -> Iterator[str | None]:
    """As a path, or None for the ambient one. Raises if moorage might reach another cluster."""
    given = settings["kubeconfig"]
    if settings["cluster"] or settings["render_yaml_to_directory"]:
        raise MoorageError("the provider does not go by its context alone")
    if not given and isinstance(pulumi.runtime.settings.get_monitor(), MockMonitor):
        raise MoorageError("the program runs under mocks")
    if not given or not ("\n" in given or given.startswith("{")):
        yield given
        return
    with tempfile.NamedTemporaryFile("w", encoding="utf-8") as file:  # only its owner may read it
        file.write(given)
        file.flush()
        yield file.name


def provider_for(config: Json, context: str | None) -> pulumi_kubernetes.Provider:
    blocks = {
        camel(key): {camel(k): v for k, v in value.items()}
        for key, value in config.items()
        if isinstance(value, dict)
    }
    if text := dig(blocks, "digitalOceanDoks", "kubeConfig"):
        return provider(kubeconfig=pulumi.Output.secret(text), context=None)
    if gke := blocks.get("gcpGke"):
        return provider(kubeconfig=pulumi.Output.secret(gke_kubeconfig(gke)), context=None)
    if config:
        # Falling back to whatever cluster is current would deploy to the wrong one.
        raise MoorageError(
            f"the provider config for {config.get('provider', 'this provider')} holds no way to "
            "reach a cluster. Give gcpGke or digitalOceanDoks, or leave it out and set KUBECONFIG "
            "and KUBE_CTX"
        )
    return provider(kubeconfig=None, context=os.environ.get("KUBE_CTX") or context)


def gke_kubeconfig(gke: Json) -> str:
    """With a plugin rather than a token, because `pulumi destroy` may come long after."""
    key = gke.get("serviceAccountKey") or gke.get("serviceAccountKeyBase64")
    if not (key and gke.get("clusterEndpoint") and gke.get("clusterCaData")):
        raise MoorageError("gcpGke needs clusterEndpoint, clusterCaData and serviceAccountKey")
    plugin = {
        "apiVersion": "client.authentication.k8s.io/v1",
        "command": sys.executable,
        "args": ["-m", "moorage.engines.pulumi.gke_token"],
        "env": [{"name": "MOORAGE_GKE_KEY", "value": key}],
        "interactiveMode": "Never",
    }
    server = "https://" + str(gke["clusterEndpoint"]).removeprefix("https://")
    return kubeconfig_text(
        {"server": server, "certificate-authority-data": gke["clusterCaData"]}, {"exec": plugin}
    )


def kubeconfig_text(cluster: Json, user: Json) -> str:
    if insists_on_terminal(user):
        # Pulumi's provider has no terminal, and a token would go stale in its state. The
        # plugin must answer from the sign-in that it has just done for moorage.
        user = merge(user, {"exec": {"interactiveMode": "IfAvailable"}})
    return json.dumps(kubeconfig_with("moorage", cluster, user))
