"""Asks the cluster, before the first write, whether we may make every write."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from moorage.base.notices import Notice, error
from moorage.base.objects import Ref
from moorage.blueprint import Identity
from moorage.engines.kube.cluster import Cluster
from moorage.engines.kube.state.lock import lease_ref
from moorage.engines.kube.state.record import record_ref
from moorage.results import Change

_VERBS = {
    "create": ("create", "patch"),
    "run": ("create",),
    "update": ("patch",),
    "delete": ("delete",),
    "replace": ("create", "delete"),
}


def writes_of_apply(identity: Identity, changes: Sequence[Change]) -> Iterator[tuple[str, Ref]]:
    yield from ((verb, lease_ref(identity)) for verb in ("create", "update", "delete"))
    yield from ((verb, record_ref(identity)) for verb in ("create", "patch"))
    helm_storage = Ref("v1", "Secret", "", identity.namespace)
    for change in changes:
        if change.ref.kind == "HelmRelease" and change.action != "unchanged":
            yield from ((verb, helm_storage) for verb in ("create", "update"))
        else:
            yield from ((verb, change.ref) for verb in _VERBS.get(change.action, ()))


def missing_rights(cluster: Cluster, writes: Iterable[tuple[str, Ref]]) -> Iterator[Notice]:
    """`writes` pairs a verb with an object."""
    client = cluster.client
    wanted = {
        (verb, ref.group, resource.plural, ref.namespace)
        for verb, ref in writes
        if (resource := client.resource(ref.api_version, ref.kind))
    }
    verbs: dict[str, list[str]] = defaultdict(list)
    if wanted and client.may("*", "*", "*", ""):
        return
    asked = sorted(wanted)
    for (verb, group, plural, namespace), allowed in zip(
        asked, client.each(lambda one: client.may(*one), asked), strict=True
    ):
        if not allowed:
            where = f" in {namespace}" if namespace else ""
            verbs[f"{plural}.{group}".rstrip(".") + where].append(verb)
    if verbs:
        listed = "; ".join(f"{', '.join(names)} {what}" for what, names in verbs.items())
        context = client.transport.connection.context
        yield error(
            "",
            f"the user of context {context} lacks the rights to {listed}",
            "Ask for them, or use another context",
        )
