"""What validation refuses, and what it warns about."""

import re

import pytest
import yaml

import moorage
from moorage.components.azure_runners import component
from tests.azure.samples import (
    APP,
    AS_APP,
    BASE,
    OUR_IDENTITY,
    OUR_WORKSPACE,
    REGISTRY,
    SUBNET,
    SUBSCRIPTION,
    THEIR_ENVIRONMENT,
    THEIR_IDENTITY,
    THEIR_WORKSPACE,
    runners,
    secret,
)
from tests.support.manifests import errors, notices

EXISTING = {"environment.id": THEIR_ENVIRONMENT}
BIG = {
    "environment.workloadProfiles": [{"name": "big", "type": "D4"}],
    "pools[].workloadProfile": "big",
}
WHY_NOT = "the scaler does not tell a container which job woke it"


def second_pool(*labels, **more):
    return {"pools[1]": {"name": "two", "labels": list(labels), **more}}


def repositories(count):
    return {"github.repositories": [f"r{index}" for index in range(count)]}


def called(name, *changes):
    return runners(*changes) | {"metadata": {"name": name}}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"github.organization": "acme/api"}, WHY_NOT),
        ({"github.repository": "api"}, WHY_NOT),
        ({"github.runnerScope": "repo"}, WHY_NOT),
        ({"github.repositories": ["acme/api"]}, "without its owner"),
        ({"github.app": APP}, "exactly one of app and token"),
        ({"github.token": None}, "exactly one of app and token"),
        ({"github.apiUrl": "http://git.example.com"}, "an https address"),
        ({"github.apiUrl": "https://github.com"}, "api.github.com"),
        ({"github.token.keyVaultId": "kv-shared"}, "Microsoft.KeyVault/vaults/NAME"),
        ({"azure.subscriptionId": "mine"}, "a GUID"),
        ({"pools": []}, "spec.pools"),
        ({"pools[].name": "a" * 30}, "has 33 characters; Azure allows 32"),
        ({"pools[].name": "a--b"}, "inner '-'"),
        ({"pools[].labels": ["a,b"]}, "without commas"),
        ({"pools[].labels": ["a", "A"]}, "listed twice"),
        ({"pools[].cpu": 0.3}, "multiple of 0.25"),
        ({"pools[].cpu": 4.25}, "is above 4"),
        (EXISTING | {"environment.consumptionOnly": True, "pools[].cpu": 3}, "is above 2"),
        ({"pools[].memory": "8Gi"}, "must be 4Gi"),
        ({"pools[].workloadProfile": "big"}, "not among environment.workloadProfiles"),
        (BIG | {"pools[].memory": "17Gi"}, "memory: does not fit a D4 node"),
        ({"pools[].minRunners": 11}, "above maxRunners"),
        ({"pools[].workloadIdentityId": OUR_IDENTITY.upper()}, "any workflow could read it"),
        ({"pools[].env": {"MOORAGE_SHARED": "/"}}, "is reserved"),
        ({"pools[].registry.id": REGISTRY}, "the image is on ghcr.io"),
        ({"pools[].registry.username": "robot"}, "username and password"),
        (second_pool("ACA-small", "more"), "include all of the labels of pool small"),
        (EXISTING | {"environment.subnetId": SUBNET}, "Remove one of the two"),
        ({"environment.zoneRedundant": True}, "needs subnetId"),
        (EXISTING | {"monitoring.alertEmails": ["a@example.com"]}, "alerts need a workspace"),
        ({"monitoring.workspaceId": OUR_WORKSPACE}, "is the one that moorage makes"),
        (repositories(20) | {"pools[].pollingSeconds": 1}, "900 a minute"),
    ],
)
def test_refused(changes, message):
    assert message in errors(runners(changes))


@pytest.mark.parametrize("given", ["pasted-secret", {"value": "pasted-secret"}])
def test_an_inline_secret_is_refused_and_not_quoted(given):
    message = errors(runners({"github.token": given}))
    assert "reads the secret from Key Vault" in message
    assert "pasted-secret" not in message


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (repositories(10), "about 2,760 GitHub requests an hour, 55% of the quota"),
        ({"azure.location": "westeurop"}, "Did you mean westeurope?"),
        ({"azure.location": "US East"}, "Did you mean eastus?"),
        ({"azure.location": "qqq"}, "az account list-locations"),
        (repositories(20), "relies on ETags"),
        ({"github.repositories": None}, "fits 14 of them; ETags are on"),
        ({"pools[].defaultLabels": True} | second_pool("b", "linux"), "pool small has linux too"),
        ({"pools[].image": "ghcr.io/actions/actions-runner:2.330.0"}, "is pinned"),
        ({"pools[].image": "example.com/a", "init.image": "example.com/a"}, "is also init.image"),
        ({"github.scalerAuth.token": secret("token")}, "scalerAuth: has no effect"),
        ({"pools[].repositories": ["own"]}, "github.repositories: has no effect"),
        (EXISTING, "without saved queries and alerts"),
        (
            {"monitoring": {"workspaceId": THEIR_WORKSPACE, "retentionDays": 90}},
            "retentionDays: has no effect",
        ),
        (
            {"monitoring": {"alerts": False, "alertEmails": ["a@example.com"]}},
            "alertEmails: has no effect",
        ),
    ],
)
def test_noted(changes, message):
    assert message in notices(runners(changes))
    assert message not in notices(BASE)


def test_the_interval_that_the_budget_names_is_the_shortest_that_fits():
    heavy = (repositories(40), second_pool("b"), {"github.etags": False})
    seconds = int(re.search(r"pollingSeconds: (\d+)", errors(runners(*heavy)))[1])

    def polling(interval):
        return runners(*heavy, {f"pools[{index}].pollingSeconds": interval for index in (0, 1)})

    assert "80% of the quota of 5,000" in notices(polling(seconds))
    assert "no runner starts" in errors(polling(seconds - 1))


def test_pools_that_poll_different_repositories_may_share_labels():
    assert "warning" not in notices(runners(second_pool("aca-small", repositories=["web"])))


def test_azure_is_stricter_about_names():
    assert "must start with a letter" in errors(called("1ci"))


def test_manifests_of_one_run_are_checked_against_each_other():
    assert "the labels of pool small of other" in errors([BASE, called("other")])
    one = called("a", {"pools[].name": "b-c", "pools[].labels": ["x"]})
    assert "a-b-c would also belong to a-b" in errors([one, called("a-b", {"pools[].name": "c"})])


def test_subscriptions_share_a_queue_but_no_names():
    elsewhere = {"azure.subscriptionId": SUBSCRIPTION.replace("1", "9")}
    with pytest.raises(moorage.ManifestError, match="the labels of pool small of ci"):
        moorage.plan([BASE, called("ci", elsewhere)], moorage.Target(sandbox=True))
    moorage.validate(
        [BASE, called("ci", elsewhere | {"pools[].labels": ["x"], "pools[].pollingSeconds": 300})]
    )


def test_the_starters_placeholders_are_each_pointed_out():
    def left(document):
        return [one.field for one in moorage.validate(document) if "placeholder" in one.message]

    assert sorted(left(yaml.safe_load(component.starter.replace("{name}", "ci")))) == [
        "spec.azure.subscriptionId",
        "spec.github.app.id",
        "spec.github.app.installationId",
        "spec.github.app.privateKey.keyVaultId",
        "spec.github.organization",
        "spec.github.repositories",
    ]
    own_server = {"github.apiUrl": "https://git.example.com/api/v3", "github.app.id": 1}
    assert left(runners(AS_APP, own_server)) == []


def two_installations(*changes, second=None):
    """Each takes 55% of the quota."""
    own_label = {"pools[].labels": ["other"]}
    return [
        runners(repositories(10), *changes),
        called("other", repositories(10), own_label, *changes, second or {}),
    ]


@pytest.mark.parametrize(
    "run",
    [
        two_installations(),
        two_installations(AS_APP, second={"github.app.privateKey": secret("another-key")}),
        two_installations(
            second={"github.token": secret("own"), "github.scalerAuth.token": secret("TOKEN")}
        ),
    ],
)
def test_manifests_that_poll_with_one_credential_share_its_quota(run):
    message = errors(run)
    assert message.count("Together they poll with about 5,520 GitHub requests an hour") == 1
    assert "pollingSeconds: 42" in message


@pytest.mark.parametrize(
    ("run", "message"),
    [
        (two_installations({"pools[].pollingSeconds": 42}), "3,942 GitHub requests an hour, 79%"),
        (two_installations(second={"github.etags": True}), "so they rely on ETags"),
    ],
)
def test_a_shared_quota_can_be_made_to_fit(run, message):
    assert message in notices(run)


def test_etags_do_not_lift_the_shared_limit_per_minute():
    assert "900 a minute" in errors(two_installations({"pools[].pollingSeconds": 2}))


def test_another_credential_has_a_quota_of_its_own():
    for run in (
        two_installations(second={"github.token": secret("own")}),
        two_installations(AS_APP, second={"github.app.installationId": 9}),
    ):
        assert "RunChanges" not in notices(run)


def test_an_identity_in_the_default_runner_group_needs_an_explicit_choice(tmp_path):
    pool = {"pools[].workloadIdentityId": THEIR_IDENTITY}
    with pytest.raises(moorage.Refused) as refusal:
        moorage.export("tofu", runners(pool), tmp_path)
    (hazard,) = refusal.value.plan.installations[0].refused
    assert hazard.name == "left-open" and "runnerGroupId: 1" in hazard.advice
    for group in (1, 7):
        assert moorage.export("tofu", runners(pool | {"pools[].runnerGroupId": group}), tmp_path)
