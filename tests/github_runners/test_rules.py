"""Every rule of the controller and of a scale set, on small objects of our own."""

import pytest

from moorage.base.objects import merge
from moorage.blueprint import Scene
from moorage.components.github_runners.arc import set_labels
from moorage.components.shared.secret_fields import REVISION_ANNOTATION
from tests.github_runners.manifests import controller, scale_set
from tests.support.manifests import blueprint
from tests.support.rules import READY_POD, Case, claim_spec, each, obj, pods_of
from tests.support.scenes import StaticCluster

API, RBAC = "actions.github.com/v1alpha1", "rbac.authorization.k8s.io/v1"
SET = scale_set({"controllerServiceAccount": {"name": "arc", "namespace": "arc-system"}})
OWN_SECRET = merge(SET, {"spec": {"github": {"patToken": None, "existingSecretName": "login"}}})


def manager(version="0.14.2", watched="", name="arc", account=""):
    labels = {
        "app.kubernetes.io/part-of": "gha-rs-controller",
        "actions.github.com/controller-service-account-name": account or name,
        "actions.github.com/controller-watch-single-namespace": watched,
    }
    spec = pods_of({"name": "manager", "image": f"controller:{version}"})
    return obj("apps/v1", "Deployment", name, "arc-system", labels, spec=spec)


def runners(**spec):
    labels = {"app.kubernetes.io/version": "0.14.2"}
    spec = {"githubConfigUrl": "https://github.com/acme"} | spec
    return obj(API, "AutoscalingRunnerSet", "ci", "runners", labels, spec=spec)


def cache(size="10Gi", mode="ReadWriteMany"):
    spec = claim_spec(size) | {"accessModes": [mode]}
    return obj("v1", "PersistentVolumeClaim", "ci-cache", "runners", spec=spec)


def listener(values_hash="new"):
    made = obj(API, "AutoscalingListener", "ci", "arc-system", set_labels("runners", "ci"))
    annotations = {"actions.github.com/values-hash": values_hash}
    return merge(made, {"metadata": {"annotations": annotations}})


def change(before, after, *hazards, **rest):
    return Case([before], [after], list(hazards), **rest)


def twin(**spec):
    return merge(runners(**spec), {"metadata": {"namespace": "elsewhere"}})


def granting(account, *resources):
    role = obj(RBAC, "Role", "r", "runners", rules=[{"resources": resources, "verbs": ["get"]}])
    bound = {"roleRef": {"name": "r"}, "subjects": [{"name": account}]}
    return [runners(), role, obj(RBAC, "RoleBinding", "r", "runners", **bound)]


def runner(job="", **spec):
    fields = {"spec": {"spec": {"serviceAccountName": "jobs"}, **spec}, "status": {"jobId": job}}
    return obj(API, "EphemeralRunner", "one", "runners", set_labels("runners", "ci"), **fields)


def with_token(revision, **spec):
    return merge(runners(**spec), {"metadata": {"annotations": {REVISION_ANNOTATION: revision}}})


JOB_RIGHTS = granting("jobs", "pods", "jobs")
CONTROLLER = {
    "a patch": change(manager("0.14.0"), manager(), cluster=[runners()]),
    "another minor": change(manager(), manager("0.13.1"), "delete-scale-sets", cluster=[runners()]),
    "another minor with no sets": change(manager(), manager("0.13.1")),
    "watching elsewhere": change(
        manager(), manager(watched="other"), "abandon-scale-sets", cluster=[runners()]
    ),
    "destroy": Case([manager()], None, ["abandon-scale-sets"], cluster=[runners()]),
    "destroy beside another": Case([manager()], None, [], cluster=[runners(), manager(name="b")]),
    "a rival": change(manager(), manager(), says="serves the same", cluster=[manager(name="b")]),
    "another account": change(
        manager(), manager(account="b"), says="as b, the controller can start", cluster=[runners()]
    ),
    "old listeners": change(manager("0.14.0"), manager(), says="old image", cluster=[listener()]),
}
SCALE_SET = {
    "no change": Case([runners(), cache()], [runners(), cache()], [], cluster=[manager()]),
    "an older controller": change(
        runners(), runners(), "controller-version!", cluster=[manager("0.13.1")]
    ),
    "another account": change(
        runners(), runners(), says="is not the account", cluster=[manager(name="b")]
    ),
    "another name": change(runners(), runners(runnerScaleSetName="b"), "rename-scale-set"),
    "another owner": change(
        runners(), runners(githubConfigUrl="https://github.com/b"), "move-scale-set"
    ),
    "other labels": change(
        runners(), runners(runnerScaleSetLabels=["a"]), says="takes labels only"
    ),
    "no group": change(runners(runnerGroup="a"), runners(), says="in the group a"),
    "another owner and token": change(
        with_token("a"), with_token("b", githubConfigUrl="https://github.com/b"), "move-scale-set!"
    ),
    "another name and owner": change(
        runners(),
        runners(runnerScaleSetName="b", githubConfigUrl="https://github.com/b"),
        "move-scale-set",
        "rename-scale-set",
    ),
    "a second of its name": Case([], [runners()], ["duplicate-scale-set!"], cluster=[twin()]),
    "the same in other spelling": Case(
        [],
        [runners()],
        ["duplicate-scale-set!"],
        cluster=[twin(githubConfigUrl="https://www.github.com/ACME/", runnerGroup="Default")],
    ),
    "its name in another group": Case([], [runners()], [], cluster=[twin(runnerGroup="b")]),
    "moving into that group": change(
        runners(), runners(runnerGroup="b"), "duplicate-scale-set!", cluster=[twin(runnerGroup="b")]
    ),
    "twins already": change(runners(), runners(), says="unregisters both", cluster=[twin()]),
    "no rights under a job": Case(JOB_RIGHTS, [runners()], ["running-jobs"], cluster=[runner("1")]),
    "fewer rights under a job": Case(
        JOB_RIGHTS, granting("jobs", "pods"), ["running-jobs"], cluster=[runner("1")]
    ),
    "another account under a job": Case(
        JOB_RIGHTS, granting("b", "pods", "jobs"), ["running-jobs"], cluster=[runner("1")]
    ),
    "more rights under a job": Case(
        granting("jobs", "pods"), JOB_RIGHTS, [], cluster=[runner("1")]
    ),
    "no rights for an idle runner": Case(JOB_RIGHTS, [runners()], [], cluster=[runner()]),
    "no authority for an idle runner": Case(
        granting("arc", "pods", "configmaps"),
        granting("arc", "pods"),
        ["running-jobs!"],
        cluster=[runner(githubServerTLS={"runnerMountPath": "/ca"})],
    ),
    "removing a cache": Case([cache()], [], ["delete-cache"]),
    "destroy keeps a cache": Case([cache()], None, []),
    "a smaller cache": change(cache(), cache("1Gi"), "shrink-volume"),
    "other access modes": change(cache(), cache(mode="ReadWriteOnce"), "change-access-modes!"),
    "a Secret with no credential": change(
        runners(),
        runners(),
        says="holds neither github_token",
        cluster=[obj("v1", "Secret", "login", "runners", data={"token": ""})],
        manifest=OWN_SECRET,
    ),
}


@each(CONTROLLER)
def test_controller(case):
    case.check(controller())


@each(SCALE_SET)
def test_scale_set(case):
    case.check(SET)


@pytest.mark.parametrize(("account", "sets"), [("arc", [runners()]), ("b", [])])
def test_no_warning_about_the_account_if_it_stays_or_no_set_names_it(account, sets):
    after = [manager(account=account)]
    scene = Scene(live=[manager()], desired=after, cluster=StaticCluster(sets))
    assert [one for rule in blueprint(controller()).rules for one in rule(scene)] == []


@pytest.mark.parametrize(("secret", "users"), [("fetched", ["one"]), ("another", [])])
def test_an_external_secret_stays_while_a_runner_uses_its_secret(secret, users):
    fetching = obj("external-secrets.io/v1", "ExternalSecret", "fetched", "runners")
    cluster = StaticCluster([runner("1", githubConfigSecret=secret)])
    assert [ref.name for ref in blueprint(SET).upkeep.users(fetching, cluster)] == users


REGISTERED = {"runner-scale-set-id": "1", "actions.github.com/values-hash": "new"}
POD_LABELS = set_labels("runners", "ci") | {
    "app.kubernetes.io/component": "runner-scale-set-listener"
}
POD = obj("v1", "Pod", "ci", "arc-system", POD_LABELS, status=READY_POD)


@pytest.mark.parametrize(
    ("annotations", "phase", "cluster", "state", "words"),
    [
        (REGISTERED, "Running", [listener(), POD], "ready", ""),
        (REGISTERED, None, [listener(), POD], "ready", ""),
        ({}, None, [listener(), POD], "waiting", "not registered at GitHub"),
        (REGISTERED, "Outdated", [listener(), POD], "failed", "no longer serves"),
        (REGISTERED, "Running", [listener("old"), POD], "waiting", "earlier settings"),
        (REGISTERED, "Running", [listener()], "waiting", "listener is not running"),
        (REGISTERED, "Pending", [listener(), POD], "waiting", "its phase is Pending"),
    ],
)
def test_health(annotations, phase, cluster, state, words):
    live = merge(runners(), {"metadata": {"annotations": annotations}, "status": {"phase": phase}})
    health = blueprint(SET).health["AutoscalingRunnerSet"](live, StaticCluster(cluster))
    assert health.state == state
    assert words in health.reason
