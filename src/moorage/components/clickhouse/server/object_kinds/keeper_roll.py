"""Replaces the Keepers one at a time.

The operator waits for no Keeper, so a new pod template would replace them all within a second and
end the quorum. On the way, the object therefore holds both templates, and names one per Keeper.

A template's name is part of its pods, so a renaming restarts them. The new template keeps the name
that it got on the way.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from moorage.base.notices import note, warning
from moorage.base.objects import Json, compact, dig, digest, labels_of, merge
from moorage.base.trees import without
from moorage.blueprint import ClusterView, Finding, Scene, UpkeepWrite
from moorage.components.clickhouse.crds import KEEPER
from moorage.components.clickhouse.server.build.pods import (
    KIND_LABEL,
    OWNER_LABEL,
    SECTIONS,
    own_marks,
)
from moorage.components.clickhouse.server.hazards import catalogue
from moorage.components.clickhouse.server.object_kinds.health import left_behind, serving_replicas
from moorage.components.clickhouse.server.object_kinds.tasks import (
    is_aborted,
    is_completed,
    next_attempt,
    with_task_id,
)
from moorage.components.clickhouse.server.observed import Observed, pair
from moorage.components.clickhouse.server.observed.mounts import with_data_mount


def settle(body: Json, live: Json | None) -> Json:
    """The final body, with its pod template under the name that the live object has for it."""
    body = with_data_mount(body)
    settled = with_task_id(body, live)
    if live is None or not _can_roll(body, live):
        return settled
    name = _name_of(_pods(body)[0], live) or dig(Observed(live).pod_template, "name")
    own, templates = dig(Observed(body).pod_template, "name"), body["spec"]["templates"]
    kept = [
        template
        for template in templates["podTemplates"]
        if template["name"] == own or template["name"] != name
    ]
    listed = [one | {"name": name} if one["name"] == own else one for one in kept]
    spec = _renamed(settled["spec"], own, name) | {
        "templates": templates | {"podTemplates": listed}
    }
    return settled | {"spec": spec}


def _renamed(tree: Any, old: str, new: str) -> Any:
    """With each reference to a pod template renamed."""
    if isinstance(tree, list):
        return [_renamed(item, old, new) for item in tree]
    if not isinstance(tree, dict):
        return tree
    return {
        key: new if (key, value) == ("podTemplate", old) else _renamed(value, old, new)
        for key, value in tree.items()
    }


def _can_roll(body: Json, live: Json) -> bool:
    """Patches may give the Keepers different pods, or none that the object describes."""
    wanted, present = Observed(body), Observed(live)
    templates = wanted.replica_templates
    return (
        len(wanted.clusters) == 1
        and not dig(wanted.clusters, 0, "layout", "shards")
        and all([*templates, *present.replica_templates])
        and all(template == templates[0] for template in templates)
    )


def next_step(body: Json, live: Json, cluster: ClusterView) -> Json | None:
    """The object with one more Keeper on the new pod. None once the final body does just that."""
    body, present = with_data_mount(body), Observed(live)
    wanted, pods = _pods(body)[0], _pods(live)
    waiting = {replica for replica, pod in enumerate(pods) if pod != wanted}
    if not (is_completed(live) or is_aborted(live)):
        # The operator may call a spec that arrives in mid-task Completed, and never act on it.
        return body | {
            "metadata": compact(body["metadata"] | own_marks(live)),
            "spec": live["spec"],
        }
    if not waiting or len(pods) == 1 or not _can_roll(body, live):
        return None
    # While a Keeper is down, no other may stop. Replacing that one costs nothing, and may heal it.
    down = set(range(len(pods))) - serving_replicas(present, cluster)
    moving = waiting & down if down else {min(waiting)}
    if moving == waiting:
        return None
    new_name = _name_of(wanted, live) or f"clickhouse-keeper-pod-{digest(wanted)[:8]}"
    templates = [
        wanted | {"name": new_name} if replica in moving else pod | {"name": dig(old, "name")}
        for replica, (pod, old) in enumerate(zip(pods, present.replica_templates, strict=True))
    ]
    return with_task_id(_with_templates(body, templates, templates[max(waiting - moving)]), live)


def _with_templates(body: Json, templates: list[Json], usual: Json) -> Json:
    """Each template states its own labels, so the object keeps only those that all have."""
    shared = {
        section: {
            key: value
            for key, value in usual["metadata"][section].items()
            if all(template["metadata"][section].get(key) == value for template in templates)
        }
        for section in SECTIONS
    }
    (cluster,) = Observed(body).clusters
    replicas = [{"templates": {"podTemplate": template["name"]}} for template in templates]
    listed = dig(cluster, "layout", "replicas", default=[])
    replicas = [merge(dig(listed, index, default={}), one) for index, one in enumerate(replicas)]
    layout = {"replicasCount": len(replicas), "replicas": replicas}
    cluster = _renamed(cluster, dig(Observed(body).pod_template, "name"), usual["name"])
    # The operator's status drops an empty mapping, so it would see a change for ever.
    distinct = {
        template["name"]: template | {"metadata": compact(template["metadata"])}
        for template in templates
    }
    spec = {
        "configuration": {"clusters": [cluster | {"layout": layout}]},
        "defaults": {"templates": {"podTemplate": usual["name"]}},
        "templates": {"podTemplates": list(distinct.values())},
    }
    return merge(body, {"spec": spec}) | {"metadata": compact(body["metadata"] | shared)}


def _pods(obj: Json) -> list[Json]:
    """What each Keeper's pod is made from: its template, and the marks copied from the object."""
    copied = own_marks(obj)
    return [
        without(template or {}, ("name",))
        | {"metadata": merge(copied, dig(template, "metadata", default={}))}
        for template in Observed(obj).replica_templates
    ]


def _name_of(pod: Json, live: Json) -> str | None:
    """The name of the live template that makes this pod."""
    templates = zip(_pods(live), Observed(live).replica_templates, strict=True)
    return next((dig(template, "name") for made, template in templates if made == pod), None)


def writes(live: Json, cluster: ClusterView, began: float) -> Iterator[UpkeepWrite]:
    """The operator may call a spec that arrived in mid-task Completed, and never act on it."""
    task = dig(live, "spec", "taskID")
    if task and is_completed(live) and left_behind(Observed(live), cluster):
        patch = {"spec": {"taskID": next_attempt(task)}}
        yield UpkeepWrite(live, "handed to the operator again", patch)


def _changing(live: Json, body: Json) -> set[int]:
    pairs = zip(_pods(live), _pods(body), strict=False)
    return {index for index, (pod, wanted) in enumerate(pairs) if pod != wanted}


def _beyond_pods(keeper: Observed) -> object:
    """What else restarts Keepers. Only patches set it."""
    host = keeper.hosts[0]
    provisioner = dig(keeper.obj, "spec", "defaults", "storageManagement", "provisioner")
    return host.settings, host.files, None if provisioner == "Operator" else host.claims


def restarts_pods(live: Json, body: Json) -> bool:
    is_adopted = OWNER_LABEL in labels_of(body).keys() - labels_of(live).keys()
    is_reconfigured = _beyond_pods(Observed(live)) != _beyond_pods(Observed(body))
    return is_adopted or is_reconfigured or bool(_changing(live, body))


def keeper_restarts(scene: Scene) -> Iterator[Finding]:
    """Says how the Keepers restart, and refuses what would stop several together."""
    before, after = pair(scene, KEEPER)
    if not before or not after or not before.has_volumes:
        return  # without a volume, `keeper-starts-empty` says worse
    if not scene.cluster.find(KEEPER.query(before.ref.namespace, before.ref.name)):
        return  # only the record remembers it
    if before.ref in scene.left_alone:
        return
    new_labels = labels_of(after.obj).keys() - labels_of(before.obj).keys()
    is_adopted = KIND_LABEL in new_labels or (scene.stepwise and OWNER_LABEL in new_labels)
    all_at_once = is_adopted or _beyond_pods(before) != _beyond_pods(after)
    changing = set(range(before.replicas)) if all_at_once else _changing(before.obj, after.obj)
    if not changing:
        return
    count = len(changing | (set(range(before.replicas)) - serving_replicas(before, scene.cluster)))
    has_steps = not all_at_once and _can_roll(after.obj, before.obj)
    if before.replicas == 1:
        yield warning(
            "", "this restarts the only Keeper, so replicated tables are read-only until it is back"
        )
    elif is_adopted or (count > 1 and not (scene.stepwise and has_steps)):
        allow = "allow this at a time when writes can pause"
        if is_adopted:
            advice = f"Adopting relabels every pod, so {allow}"
        elif has_steps:
            advice = f"Only the kube engine, without --no-wait, restarts one at a time. Or {allow}"
        else:
            advice = f"moorage can roll only a change of a pod template that all share, so {allow}"
        yield catalogue.RESTART_KEEPERS.hazard(
            f"{count} Keepers would be down together. Replicated tables are read-only until most "
            "are back, and stay so if the new pods cannot start",
            advice,
        )
    else:
        yield note("", "the Keepers restart one at a time, each ready before the next")
