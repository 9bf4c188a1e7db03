"""The real SDKs against a loopback Azure: plan, apply and destroy."""

from dataclasses import replace

import pytest

import moorage
from moorage.base.objects import merge
from moorage.blueprint import Crd
from moorage.engines.kube.plan.crds import placeholder
from tests.azure.samples import (
    BASE,
    LARGE_JOB,
    LARGE_POOL,
    OUR_ENVIRONMENT,
    OUR_IDENTITY,
    OUR_WORKSPACE,
    SMALL_JOB,
    SUBNET,
    SUBSCRIPTION,
    THEIR_ENVIRONMENT,
    THEIR_WORKSPACE,
    VAULT,
    runners,
)
from tests.support.cli import cli
from tests.support.manifests import blueprint, manifest
from tests.support.upstream import EXAMPLES

TWO_POOLS = runners(LARGE_POOL)
NO_SECRET_YET = (SMALL_JOB, "InvalidParameterValue", "Unable to get value using Managed identity x")


def pending(plan):
    return {change.ref.name: change for change in plan.installations[0].pending}


def hazards(plan):
    return [hazard.name for hazard in plan.installations[0].refused]


def scale(arm, job=SMALL_JOB):
    return arm.get(job)["properties"]["configuration"]["eventTriggerConfig"]["scale"]


def test_from_plan_to_destroy_as_a_user_types_it(command_line, arm):
    planned = command_line("plan", BASE, "--detailed-exitcode").expect(2)
    assert "+ Microsoft.App/jobs ci-small" in planned.out
    assert arm.writes() == []

    assert "runs_on_small: [aca-small]" in command_line("apply", BASE, "--yes").expect(0).out
    assert scale(arm)["maxExecutions"] == 10
    assert command_line("outputs", BASE, "--key", "runs_on_small").out == "[aca-small]\n"

    arm.requests.clear()
    assert "unchanged" in command_line("apply", BASE, "--yes").expect(0).out
    assert arm.writes() == []

    assert "kept Microsoft.Operational" in command_line("destroy", BASE, "--yes").expect(0).out
    assert set(arm.resources) == {VAULT.lower(), OUR_WORKSPACE.lower()}
    assert "destroyed, data kept" in command_line("status", BASE).out
    assert "No changes" in command_line("destroy", BASE, "--yes").expect(0).out

    command_line("destroy", BASE, "--yes", "--delete-data").expect(0)
    assert (set(arm.resources), arm.stacks, len(arm.groups)) == ({VAULT.lower()}, {}, 2)
    assert "is not installed" in command_line("outputs", BASE).expect(1).err


def test_text_stays_text_and_reads_back_as_no_change(arm, target):
    changes = {
        "pools[].env": {"A": "[resourceId('x')]"},
        "pools[].labels": ["[a]"],
        "pools[].cpu": 0.5,
    }
    document = runners(changes, {"monitoring.alertEmails": ["a@example.com"]})
    moorage.apply(document, target)
    assert scale(arm)["rules"][0]["metadata"]["labels"] == "[a]"
    assert moorage.outputs(document, target)[0].outputs["runs_on_small"] == '["[a]"]'
    assert not moorage.plan(document, target).has_changes


def test_a_plan_names_changed_and_removed_fields(target):
    moorage.apply(runners({"pools[].env": {"OLD": "x"}}), target)
    changes = pending(moorage.plan(runners({"pools[].maxRunners": 3}), target))
    assert changes.keys() == {"moorage-ci", "ci-small"}
    fields = {it.path.split(".", 3)[3]: (it.before, it.after) for it in changes["ci-small"].fields}
    assert fields == {
        "scale.maxExecutions": (10, 3),
        "env[OLD].name": ("OLD", None),
        "env[OLD].value": ("x", None),
    }
    assert not changes["ci-small"].drift


def test_edits_and_deletions_by_hand_are_found_and_healed(arm, target):
    moorage.apply(TWO_POOLS, target)
    scale(arm)["maxExecutions"] = 99
    runner = arm.get(SMALL_JOB)["properties"]["template"]["containers"][0]
    runner["env"].append({"name": "LEAK", "secretRef": "github-credential"})
    del arm.resources[LARGE_JOB.lower()]
    changes = pending(moorage.plan(TWO_POOLS, target))
    assert {name: (it.action, it.drift) for name, it in changes.items()} == {
        "ci-small": ("update", True),
        "ci-large": ("create", True),
    }
    assert [field.before for field in changes["ci-small"].fields] == [99, "LEAK"]
    moorage.apply(TWO_POOLS, target)
    assert not moorage.plan(TWO_POOLS, target).has_changes


def test_a_deleted_identity_gets_its_roles_again(arm, target):
    moorage.apply(BASE, target)
    del arm.resources[OUR_IDENTITY.lower()]
    moorage.apply(BASE, target)
    (role,) = (body for path, body in arm.resources.items() if "/roleassignments/" in path)
    assert role["properties"]["principalId"] == arm.get(OUR_IDENTITY)["properties"]["principalId"]


def test_a_failed_deployment_names_the_resource_and_running_again_heals(command_line, arm):
    arm.failures = [(SMALL_JOB, "QuotaExceeded", "No cores left")]
    cause = "Microsoft.App/jobs ci-small: QuotaExceeded: No cores left"
    assert cause in command_line("apply", BASE, "--yes").expect(1).err
    assert cause in command_line("status", BASE).out
    command_line("apply", BASE, "--yes").expect(0)
    assert arm.get(SMALL_JOB)


def test_a_role_that_has_not_taken_effect_is_waited_for(arm, target):
    arm.failures = [NO_SECRET_YET] * 2
    assert moorage.apply(BASE, target)["ci"].state == "applied"
    arm.failures = [NO_SECRET_YET] * 99
    with pytest.raises(moorage.RunFailed, match=r"not taken effect yet.*private endpoint"):
        moorage.apply(TWO_POOLS, target)


def test_what_azure_would_reject_stops_the_run_before_any_write(arm, target):
    moorage.apply(BASE, target)
    arm.requests.clear()
    arm.invalid = "Policy forbids it"
    with pytest.raises(moorage.ManifestError, match="InvalidTemplate: Policy forbids it"):
        moorage.apply(TWO_POOLS, target)
    assert arm.writes() == []


def test_a_running_deployment_is_waited_for_and_never_raced(arm, target):
    assert "still deploying" in str(moorage.apply(BASE, target, wait=False)["ci"].notices)
    assert moorage.status(BASE, target)[0].state == "applying"
    with pytest.raises(moorage.RunFailed, match="still working"):
        moorage.apply(TWO_POOLS, target, lock_timeout=0)

    def let_it_end(event):
        if event.state == "waiting":
            arm.finish()

    moorage.apply(TWO_POOLS, target, progress=let_it_end)
    assert arm.get(LARGE_JOB)


def test_a_timeout_says_that_azure_carries_on(arm, target):
    arm.hold = True
    with pytest.raises(moorage.RunFailed, match="carries on"):
        moorage.apply(BASE, target, timeout=0)


def test_removing_a_pool_is_a_hazard(command_line, arm):
    command_line("apply", TWO_POOLS, "--yes").expect(0)
    arm.requests.clear()
    assert "--allow ci:remove-pool" in command_line("apply", BASE, "--yes").expect(3).err
    arm.run(LARGE_JOB, "Running")
    allowed = ("apply", BASE, "--yes", "--allow", "ci:remove-pool")
    assert "--allow ci:running-jobs" in command_line(*allowed).expect(3).err
    assert arm.writes() == []
    arm.run(LARGE_JOB, "Succeeded")
    command_line(*allowed).expect(0)
    assert (bool(arm.get(SMALL_JOB)), arm.get(LARGE_JOB)) == (True, None)


def test_destroy_spares_running_jobs_even_one_that_starts_during_the_question(arm, target):
    moorage.apply(BASE, target)

    def a_job_starts(plan):
        arm.run(SMALL_JOB, "Failed", "Running")
        return True

    with pytest.raises(moorage.RunFailed, match="running-jobs"):
        moorage.destroy(BASE, target, confirm=a_job_starts)
    with pytest.raises(moorage.Refused, match="the pool small has 1 running"):
        moorage.destroy(BASE, target)
    assert arm.get(SMALL_JOB)
    moorage.destroy(BASE, target, allow=["ci:running-jobs"])
    assert not arm.get(SMALL_JOB)


def test_a_check_that_may_not_read_refuses(arm, target):
    moorage.apply(BASE, target)
    arm.denied = "/executions"
    with pytest.raises(moorage.Refused, match=r"unchecked.*list the executions"):
        moorage.destroy(BASE, target)


def test_changes_that_lose_logs_or_cannot_work_are_hazards(target):
    kept_longer = {"monitoring.retentionDays": 90}
    moorage.apply(runners(kept_longer), target)
    for changes, hazard in (
        ({"monitoring.retentionDays": 60}, "shorten-retention"),
        ({"monitoring.workspaceId": THEIR_WORKSPACE}, "delete-data"),
        ({"environment.subnetId": SUBNET}, "replace-environment"),
        ({"azure.location": "northeurope"}, "change-location"),
    ):
        assert hazards(moorage.plan(runners(kept_longer, changes), target)) == [hazard]


def test_a_deleted_retention_line_is_a_hazard_between_versions_too(target):
    longer = runners({"monitoring.retentionDays": 90})
    moorage.apply(longer, target)
    assert hazards(moorage.plan(BASE, target)) == ["shorten-retention"]
    assert "shorten-retention" in cli("plan", BASE, "--against", longer).expect(3).text
    cli("plan", longer, "--against", BASE).expect(0)


def test_another_environment_neither_applies_nor_destroys(command_line, arm):
    dev, prod = (merge(BASE, {"metadata": {"env": name}}) for name in ("dev", "prod"))
    for document in (BASE, prod):
        command_line("apply", document, "--yes").expect(0)
    arm.requests.clear()
    for verb, document in (("apply", dev), ("apply", BASE), ("destroy", dev)):
        assert "ci:change-environment" in command_line(verb, document, "--yes").expect(3).text
    assert arm.writes() == []
    command_line("apply", dev, "--yes", "--allow", "ci:change-environment").expect(0)
    command_line("destroy", dev, "--yes").expect(0)
    command_line("apply", prod, "--yes").expect(3)  # the logs that were kept are dev's


def test_kept_logs_stay_as_they_are_and_stay_guarded(arm, target):
    moorage.apply(runners({"monitoring.retentionDays": 90}), target)
    moorage.destroy(runners({"monitoring.workspaceId": THEIR_WORKSPACE}), target)
    assert arm.get(OUR_WORKSPACE)["properties"]["retentionInDays"] == 90
    assert hazards(moorage.plan(BASE, target)) == ["shorten-retention"]
    moorage.apply(runners({"monitoring.retentionDays": 90, "environment.subnetId": SUBNET}), target)
    assert arm.get(SMALL_JOB)


def test_someone_elses_resource_is_taken_over_only_when_asked(arm, target):
    arm.groups["/".join(SMALL_JOB.lower().split("/")[:5])] = {"location": "westeurope"}
    arm.add(OUR_ENVIRONMENT)
    with pytest.raises(moorage.ManifestError, match=r"ci-environment exists.*--adopt"):
        moorage.apply(BASE, target)
    moorage.apply(BASE, target, adopt=True)
    assert ["deploymentStacks" in one.path for one in arm.writes()] == [True]


def test_a_reader_can_plan(arm, target):
    moorage.apply(BASE, target)
    arm.denied = "^(post|put|delete) "
    changes = pending(moorage.plan(runners({"pools[].maxRunners": 3}), target))
    assert [(field.before, field.after) for field in changes["ci-small"].fields] == [(10, 3)]
    assert "right to deploy" in changes["moorage-ci"].unchecked
    with pytest.raises(moorage.AccessDenied, match="AuthorizationFailed"):
        moorage.apply(TWO_POOLS, target)


def test_an_unknown_subscription_is_not_taken_for_an_empty_one(target):
    with pytest.raises(moorage.MoorageError, match="SubscriptionNotFound"):
        moorage.plan(EXAMPLES / "azure-runners.yaml", target)


def test_a_vault_that_ignores_roles_is_refused(arm, target):
    arm.get(VAULT)["properties"]["enableRbacAuthorization"] = False
    with pytest.raises(moorage.ManifestError, match="uses access policies"):
        moorage.plan(BASE, target)


def test_an_existing_environment_is_checked_and_outlives_destroy(arm, target):
    document = runners(
        {"environment.id": THEIR_ENVIRONMENT, "monitoring.workspaceId": THEIR_WORKSPACE}
    )
    with pytest.raises(moorage.ManifestError, match="no such environment"):
        moorage.plan(document, target)
    arm.add(THEIR_ENVIRONMENT, properties={"kedaConfiguration": {"version": "2.16.1"}})
    with pytest.raises(moorage.ManifestError, match=r"consumptionOnly.*Set it to true"):
        moorage.plan(document, target)
    arm.get(THEIR_ENVIRONMENT)["properties"]["workloadProfiles"] = [{"name": "Consumption"}]
    assert "KEDA 2.16.1" in str(moorage.apply(document, target).plan.installations[0].notices)
    moorage.destroy(document, target)
    assert (set(arm.resources), arm.stacks) == ({VAULT.lower(), THEIR_ENVIRONMENT.lower()}, {})


def test_azure_and_kubernetes_manifests_share_a_run(arm, target, cluster):
    database = manifest("KubernetesClickHouse", "events", {"createNamespace": True})
    for crd in (need for need in blueprint(database).needs if isinstance(need, Crd)):
        cluster.put(placeholder(crd) | {"metadata": {"name": crd.name}})  # unmarked, as if real
    both = replace(target, kubeconfig=cluster.kubeconfig)
    moorage.apply([database, BASE], both, wait=False)
    arm.finish()
    assert cluster.names("ClickHouseInstallation", "events") == ["events"]
    assert arm.get(SMALL_JOB)

    # A hazard on one side stops the other side too.
    arm.run(SMALL_JOB, "Running")
    with pytest.raises(moorage.Refused, match="running-jobs"):
        moorage.destroy([database, BASE], both)
    assert cluster.names("ClickHouseInstallation", "events") == ["events"]


def test_a_registry_role_that_has_not_taken_effect_is_waited_for(arm, target):
    cause = (
        SMALL_JOB,
        "InvalidParameterValueInContainerTemplate",
        "unable to pull image using Managed identity x",
    )
    arm.failures = [cause] * 2
    assert moorage.apply(BASE, target)["ci"].state == "applied"
    arm.failures = [cause] * 99
    with pytest.raises(moorage.RunFailed, match="role on the registry has not taken effect"):
        moorage.apply(TWO_POOLS, target)


def test_an_allowed_loss_does_not_stretch_to_a_pool_that_was_added_meanwhile(arm, target):
    third = {"pools[2]": {"name": "third", "labels": ["third"]}}
    moorage.apply(TWO_POOLS, target)
    with pytest.raises(moorage.RunFailed, match="the pool third would be deleted"):
        moorage.apply(
            BASE,
            target,
            allow=["ci:remove-pool"],
            confirm=lambda plan: bool(moorage.apply(runners(LARGE_POOL, third), target)),
        )
    assert arm.get(LARGE_JOB)


def test_pulumis_destroy_takes_the_runners_along(arm, target, monkeypatch):
    from moorage.engines.pulumi.stack_removal import Remover

    monkeypatch.setattr(Remover, "access", lambda self: target.azure)
    moorage.apply(BASE, target)
    place = {"subscription_id": SUBSCRIPTION, "resource_group": "rg-ci", "stack_name": "moorage-ci"}
    assert not Remover().diff("id", place | {"__provider": "older"}, place).changes
    for _ in ("once", "and when it is gone"):
        Remover().delete("id", place)
        assert (set(arm.resources), arm.stacks) == ({VAULT.lower()}, {})
