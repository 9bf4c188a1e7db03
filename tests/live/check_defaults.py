"""What a stranger gets from a real Temporal whose manifest says nothing about access."""

import re
from datetime import timedelta

import pytest
from temporalio.api.workflowservice.v1 import ValidateWorkerDeploymentVersionComputeConfigRequest
from temporalio.service import RPCError

from moorage.components.temporal.dynamic.advisories import PROVIDERS
from tests.live import ports
from tests.live.check_temporal_backups import PASSWORD, destroy, external, user_of
from tests.live.surroundings import Authority
from tests.support.cluster import eventually
from tests.support.manifests import manifest, with_spec


def smallest(namespace, **spec):
    usual = {"namespace": namespace, "createNamespace": True, "numHistoryShards": 4}
    usual["temporalNamespaces"] = [{"name": "default"}]
    return manifest("KubernetesTemporal", "temporal", usual | spec)


def open_ports(node, namespace):
    found = ports.survey(node, namespace, ["other"], Authority("none"))
    assert found["frontend", 7233][0] == ports.DATA
    return [door for door, (_, is_admitted) in found.items() if is_admitted]


def objection_to_a_subprocess(node, user):
    """The request names no command, so a provider that is allowed can only find it wanting.

    Server 1.31.2 lets the call time out either way, so the answer is in the worker's log.
    """

    def objections():
        log = node.pods("smallest", "temporal-worker")[0].running()[0].log.read_text()
        return re.findall(r'"ActivityType":"ValidateSpec".*"Error":"([^"]*)', log)

    groups = {"all": {"scaling_group": {"provider": {"type": "subprocess"}}}}
    request = ValidateWorkerDeploymentVersionComputeConfigRequest(
        namespace="default",
        deployment_version={"deployment_name": "a", "build_id": "b"},
        compute_config_scaling_groups=groups,
        identity="tester",
    )
    earlier = len(objections())
    with pytest.raises(RPCError):
        user.call(
            lambda it: it.workflow_service.validate_worker_deployment_version_compute_config(
                request, timeout=timedelta(seconds=3)
            )
        )
    return eventually(lambda: objections()[earlier:], 60)[-1]


def test_the_smallest_is_closed_says_so_and_runs_no_provider(node):
    run, document = node.cluster.run, smallest("smallest")
    assert "pods in smallest. To admit others" in run("apply", "--yes", document).expect(0).out
    user = user_of(node, document)
    assert open_ports(node, "smallest") == []
    # This node enforces no policy.
    verified = " ".join(run("verify", document).expect(0).out.split())
    assert "warning the network enforces its NetworkPolicies: A pod that is not" in verified

    closed = "Could not instantiate compute provider"
    assert closed in objection_to_a_subprocess(node, user)
    allowing = with_spec(document, {"dynamicConfig.values": {PROVIDERS: ["subprocess"]}})
    run("apply", "--yes", allowing).expect(0)
    eventually(lambda: closed not in objection_to_a_subprocess(node, user), 90)
    destroy(node, document)


def test_a_store_that_is_not_trusted_names_both_ways_on(node, postgresql):
    postgresql.add_login("wary", PASSWORD)
    database = external(postgresql, "wary", "wary", {})
    document = with_spec(
        smallest("wary", database=database), {"database.externalDatabase.tls.enabled": True}
    )
    said = node.cluster.run("apply", "--yes", "--timeout", "30s", document).expect(1).text
    assert "externalDatabase.tls.ca" in said
    assert "externalDatabase.tls.enabled: false" in " ".join(said.split())
    destroy(node, document)
