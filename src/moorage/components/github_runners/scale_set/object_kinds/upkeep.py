"""What the controller leaves undone, and what its runners need until they have gone."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from moorage.base.objects import Json, Query, Ref, annotations_of, dig, merge
from moorage.blueprint import ClusterView, LiveView, Upkeep, UpkeepWrite
from moorage.components.github_runners import arc, crds
from moorage.components.github_runners.draining import NO_IDLE_RUNNERS
from moorage.components.github_runners.scale_set.build.credential import (
    APP_KEYS,
    TOKEN_KEY,
    Credential,
)
from moorage.components.github_runners.scale_set.object_kinds import health
from moorage.components.github_runners.scale_set.observed import (
    LiveSet,
    has_job,
    is_going,
    phase_of,
    stamp,
)

# With no log to go by, a set that waits for GitHub alone has stalled after this long.
STALLED_SECONDS = 15
# Since when a removal has waited for GitHub alone. Before that it may have waited hours for a job.
QUIET_SINCE = "moorage.dev/quiet-since"
_USUAL_REMOVAL_SECONDS = 5


def upkeep(own: Ref, config_url: str, login: Credential, controller_namespace: str) -> Upkeep:
    def writes(obj: Json, cluster: LiveView, began: float) -> Iterator[UpkeepWrite]:
        live = LiveSet(controller_namespace, obj, cluster)
        # Until GitHub has moved the set, the listener of its old group is the one that works.
        if is_going(obj) or not live.awaited_group:
            for listener in (one for one in live.stale_listeners if not is_going(one)):
                yield UpkeepWrite(listener, "deleted as an outdated listener")
        if not is_going(obj):
            yield from _unblock(live, began)
        elif _is_quiet(live) and QUIET_SINCE not in annotations_of(obj):
            mark = {"metadata": {"annotations": {QUIET_SINCE: f"{cluster.now():.0f}"}}}
            yield UpkeepWrite(obj, "left with only GitHub to wait for", mark)
        # A credential for another owner could not unregister it.
        if obj["spec"]["githubConfigUrl"] == config_url and _is_stalled(live):
            yield from _try_again(live, login, began)

    return Upkeep(
        objects=crds.RUNNER_SET.query(),
        writes=writes,
        leaving=partial(health.leaving, controller_namespace),
        users=partial(_users, own),
    )


def _unblock(live: LiveSet, began: float) -> Iterator[UpkeepWrite]:
    if live.is_held_by_runners:  # idle ones never end by themselves
        for pool in live.pools:
            if dig(pool, "spec", "replicas") and not is_going(pool):
                yield UpkeepWrite(
                    pool, "rid of idle runners, for the new listener", NO_IDLE_RUNNERS
                )
    for runner in live.current_runners:
        # It keeps its place in the pool for good, even once the cause is mended.
        if phase_of(runner) == "Failed" and (stamp(runner) or began) < began:
            yield UpkeepWrite(runner, "deleted, so that another is tried")


def _is_quiet(live: LiveSet) -> bool:
    """Whether a slow removal has no listener or job left to wait for."""
    is_slow = live.seconds_since(stamp(live.obj, "deletionTimestamp")) >= _USUAL_REMOVAL_SECONDS
    return is_slow and not live.listeners and not any(map(has_job, live.runners))


def _is_stalled(live: LiveSet) -> bool:
    if not is_going(live.obj):
        if not health.is_registered(live):  # its last error may have left the log's latest lines
            return live.seconds_since(stamp(live.obj)) >= STALLED_SECONDS
        retired = [one for one in (*live.pools, *live.runners) if is_going(one)]
        unregistered = [runner for runner in live.runners if not dig(runner, "status", "runnerId")]
        suspects = [*([live.obj] if live.awaited_group else []), *retired, *unregistered]
        return bool((suspects and live.lasting_error(*suspects)) or live.why_idle_runners_stay)
    since = annotations_of(live.obj).get(QUIET_SINCE, "")
    is_late = since.isdecimal() and live.seconds_since(int(since)) >= STALLED_SECONDS
    return is_late or bool(live.lasting_error(live.obj, *live.pools, *live.runners))


def _try_again(live: LiveSet, login: Credential, began: float) -> Iterator[UpkeepWrite]:
    """With the manifest's credential. The controller's pauses between tries grow to 16 minutes."""
    secrets = live.find(Query("v1", "Secret", live.ref.namespace, login.secret_name))
    if secrets and login.managed and is_going(live.obj):  # else `apply` has written it
        unused = {key: None for key in (TOKEN_KEY, *APP_KEYS) if key not in login.managed.data}
        patch = {"data": unused, "stringData": login.managed.data}
        yield UpkeepWrite(secrets[0], "given the manifest's credential", patch)
    change = {"metadata": {"annotations": {"moorage.dev/retried-at": f"{began:.0f}"}}}
    pointer = {"githubConfigSecret": login.secret_name} if secrets else {}
    for obj in (*live.runners, *live.pools, live.obj):
        spec = {"ephemeralRunnerSpec": pointer} if obj in live.pools else pointer
        yield UpkeepWrite(obj, "marked for another try", merge(change, {"spec": spec}))


def _users(own: Ref, obj: Json, cluster: ClusterView) -> list[Ref]:
    """What still needs this object of ours, which is due to be pruned."""
    name = obj["metadata"]["name"]
    # A renamed set needs its Role to clear up, and names in annotations what it then releases.
    users = [
        one
        for one in cluster.find(crds.RUNNER_SET.query(own.namespace))
        if is_going(one) and Ref.of(one) != Ref.of(obj) and name in _needs_of_set(one)
    ]
    for crd in (crds.EPHEMERAL_RUNNER, crds.EPHEMERAL_RUNNER_SET):
        for made in cluster.find(arc.made_for(own, crd)):
            spec = dig(made, "spec", "ephemeralRunnerSpec") or made["spec"]
            if obj["kind"] in ("Secret", "ExternalSecret"):  # the latter owns one of its name
                is_needed = name == spec.get("githubConfigSecret")
            else:  # the chart gives the account, Role and RoleBinding for job pods one name
                account = dig(spec, "spec", "serviceAccountName")
                is_needed = name == account and name.endswith("-kube-mode")
            if is_needed:
                users.append(made)
    return list(map(Ref.of, users))


def _needs_of_set(runner_set: Json) -> list[str]:
    released = (
        value
        for key, value in annotations_of(runner_set).items()
        if key.startswith("actions.github.com/cleanup-")
    )
    return [runner_set["spec"].get("githubConfigSecret"), *released]
