"""Values that the runner charts take without a word, and then get wrong."""

import pytest

from moorage.base.objects import dig
from tests.github_runners.manifests import CACHE, controller, scale_set
from tests.support.manifests import blueprint, blueprints, errors, notices, planned, rendered
from tests.support.paths import at
from tests.support.scenes import findings

PLANTON = {"api_version": "kubernetes.planton.dev/v1"}
MANAGER = "Deployment:spec.template.spec.containers[name=manager]"
SET = "AutoscalingRunnerSet:spec"
RUNNER = f"{SET}.template.spec.containers[name=runner]"


@pytest.mark.parametrize(
    "document",
    [
        controller(),
        controller(name="my-gha-rs-controller"),
        controller(name="a" * 44 + "-b"),
        controller(
            {"helmValues": {"fullnameOverride": "mine", "serviceAccount": {"name": "account"}}}
        ),
    ],
)
def test_the_controllers_outputs_and_its_sets_name_the_real_objects(document):
    objects, outputs = rendered([document, scale_set()]), blueprint(document).outputs
    assert outputs["deployment_name"] == at(objects, "Deployment:metadata.name")
    account = at(objects, "Deployment:spec.template.spec.serviceAccountName")
    assert outputs["service_account_name"] == account
    assert at(objects, "RoleBinding/ci-gha-rs-manager:subjects[0]") == {
        "kind": "ServiceAccount",
        "name": account,
        "namespace": "arc-system",
    }


@pytest.mark.parametrize(
    "metrics", [{"listenerAddr": ":8080"}, {"controllerManagerAddr": "0.0.0.0:8080"}]
)
def test_any_metrics_field_gives_all_three_and_a_valid_port(metrics):
    objects = rendered(controller({"metrics": metrics}, **PLANTON))
    assert {
        "--metrics-addr=:8080",
        "--listener-metrics-addr=:8080",
        "--listener-metrics-endpoint=/metrics",
    } <= set(at(objects, f"{MANAGER}.args"))
    assert at(objects, f"{MANAGER}.ports[0].containerPort") == 8080


def test_plantons_numbers_zeros_and_defaults():
    flags = {
        "log_level": 1,
        "log_format": "log_format_unspecified",
        "runner_max_concurrent_reconciles": 0,
    }
    release = at(
        planned(
            controller(
                {"flags": flags, "container": {"image": {"pull_policy": "Always"}}}, **PLANTON
            )
        ),
        "HelmRelease:",
    )
    assert release["chart"]["version"] == "0.13.1"
    assert release["values"]["flags"] == {
        "logLevel": "debug",
        "logFormat": "text",
        "runnerMaxConcurrentReconciles": 2,
        "updateStrategy": "immediate",
    }
    assert release["values"]["image"] == {"pullPolicy": "Always"}
    assert release["values"]["resources"]["limits"] == {"cpu": "500m", "memory": "512Mi"}


def test_the_watched_namespace_is_made_or_needed():
    watching = {"flags.watchSingleNamespace": "runners"}
    assert at(planned(controller(watching)), "Namespace/runners:kind") == "Namespace"
    assert [
        need.ref.name for need in blueprint(controller(watching | {"createNamespace": False})).needs
    ] == ["runners"]


def test_the_controller_comes_first_whatever_the_order():
    assert [one.identity.name for one in blueprints([scale_set(), controller()])] == ["arc", "ci"]


def test_a_runner_with_settings_keeps_its_image_and_command_and_is_not_pinned():
    objects = rendered(
        [controller(**PLANTON), scale_set({"runner.env": [{"name": "A"}]}, **PLANTON)]
    )
    assert at(objects, f"{RUNNER}.image") == "ghcr.io/actions/actions-runner:latest"
    assert at(objects, f"{RUNNER}.command") == ["/home/runner/run.sh"]


@pytest.mark.parametrize(
    "group", ["team #1", "123", "true", "a: b", "y", "{{ .Release.Name }}", 'é "😀"']
)
def test_a_runner_group_stays_text(group):
    assert (
        at(rendered([controller(), scale_set({"runnerGroup": group})]), f"{SET}.runnerGroup")
        == group
    )


def test_kubernetes_mode_gets_a_writable_work_volume_unasked():
    pod = at(
        rendered([controller(), scale_set({"containerMode.type": "kubernetes"})]),
        f"{SET}.template.spec",
    )
    assert dig(pod, "volumes", 0, "ephemeral", "volumeClaimTemplate", "spec", "resources") == {
        "requests": {"storage": "10Gi"}
    }
    assert pod["securityContext"]["fsGroup"] == 123


def test_a_tuned_daemon_sees_the_caches_and_a_repeated_mount_counts_once():
    changes = {
        "containerMode": {"type": "DIND", "dind": {}},
        "persistentVolumes": [CACHE],
        "runner.volumeMounts": [{"name": "cache", "mountPath": "/cache"}],
    }
    objects = rendered([controller(), scale_set(changes)])
    assert [mount["name"] for mount in at(objects, f"{RUNNER}.volumeMounts")] == [
        "cache",
        "work",
        "dind-sock",
    ]
    assert (
        at(
            objects,
            f"{SET}.template.spec.initContainers[name=dind].volumeMounts[name=cache].mountPath",
        )
        == "/cache"
    )


def test_the_runners_trust_an_enterprise_servers_authority():
    objects = rendered([controller(), scale_set({"github.serverCa.configMapName": "authority"})])
    assert at(objects, f"{RUNNER}.env[name=NODE_EXTRA_CA_CERTS].value").endswith("/ca.crt")


def test_outputs_give_the_runs_on_line():
    _, outputs = (
        one.outputs
        for one in blueprints([controller(), scale_set({"runnerScaleSetName": "big_ones"})])
    )
    assert (outputs["runs_on"], outputs["container_mode"]) == ("runs-on: big_ones", "default")


def test_offline_a_missing_controller_names_the_field():
    assert "spec.controllerServiceAccount: will be looked up" in notices(scale_set())
    assert (
        at(planned(scale_set()), "HelmRelease:values.controllerServiceAccount.name") == "<unknown>"
    )


APP = {"github.patToken": None, "github.githubApp": {"appId": 1, "installationId": 2}}


@pytest.mark.parametrize(
    ("documents", "cause"),
    [
        (controller({"replicaCount": 0}), "replicaCount: must be greater than or equal to 1"),
        (controller({"metrics.listenerAddr": "localhost:80"}), "is not an address such as ':8080'"),
        (controller({"helmChartVersion": "0.9.3"}), "does not know the values of chart 0.9.3"),
        (controller({"flags.logLevel": 99}), "must be 'debug', 'info', 'warn' or 'error'"),
        (
            controller({"namespace": {"valueFrom": {"name": "elsewhere"}}}, **PLANTON),
            "which is not in this run",
        ),
        (controller({"podLabels": {"app.kubernetes.io/name": "x"}}), "selects pods by it"),
        (
            [controller(), scale_set({"helmChartVersion": "0.13.1"})],
            "would delete a scale set of 0.13.1",
        ),
        (
            [controller({"container.image.tag": "0.13.0"}), scale_set()],
            "is 0.13.0, and would delete",
        ),
        ([controller(), controller(name="second"), scale_set()], "several controllers watch"),
        (
            [controller({"namespace": "runners"}, name="ci"), scale_set()],
            "the Helm release runners/ci would also belong",
        ),
        (
            [scale_set(), scale_set({"runnerScaleSetName": "ci"}, name="other")],
            "is also the scale set ci",
        ),
        (scale_set({"github.patToken": None}), "needs exactly one of patToken"),
        (scale_set({"github.configUrl": "https://github.com"}), "https://HOST/ORG"),
        (
            scale_set({"github.patToken.token": {"secretRef": {"name": "s", "key": "token"}}}),
            "must be github_token",
        ),
        (scale_set(APP | {"github.githubApp.privateKeyBase64": "%%%"}), "is not base64"),
        (scale_set(APP | {"github.githubApp.privateKey": "no key"}), "is not a private key"),
        (scale_set({"helmValues.githubConfigSecret.github_token": "x"}), "Helm's history"),
        (scale_set({"scaling.minRunners": 6}), "is above maxRunners"),
        (scale_set({"runnerScaleSetName": "Big"}), "lower-case"),
        (scale_set({"runnerScaleSetName": "123"}), "would not read the name '123' as text"),
        (scale_set(name="a" * 46), "at most 45 characters"),
        (
            scale_set({"persistentVolumes": [CACHE | {"name": "work"}]}),
            "would replace the chart's own volume",
        ),
        (
            scale_set({"persistentVolumes": [CACHE, CACHE | {"name": "twice"}]}),
            "where another volume is",
        ),
        (
            scale_set({"runner.volumeMounts": [{"name": "none", "mountPath": "/m"}]}),
            "there is no volume none",
        ),
    ],
)
def test_refused(documents, cause):
    assert cause in errors(documents)


OLD = {"helmChartVersion": "0.13.1"}


@pytest.mark.parametrize(
    ("document", "warning"),
    [
        (controller({"helmChartVersion": "0.14.0"}), "chart 0.14.0 is untested"),
        (controller({"container.image.tag": "0.13.1"}), "of another minor version"),
        (
            controller(OLD | {"flags.healthProbeBindAddress": ":8081"}),
            "has no effect on chart 0.13.1",
        ),
        (
            controller({"flags.excludeLabelPropagationPrefixes": ["app.kubernetes.io/"]}),
            "breaks selectors",
        ),
        (scale_set(OLD | {"scaleSetLabels": ["gpu"]}), "has no effect on chart 0.13.1"),
        (scale_set({"github.serverCa": {"configMapName": "ca", "key": "ca.pem"}}), "only *.crt"),
        (scale_set({"runner.image.tag": "2.331.0"}), "pins a runner version"),
        (scale_set({"containerMode.workVolumeClaim.size": "1Gi"}), "unless the type is KUBERNETES"),
        (scale_set({"labels": {"app.kubernetes.io/name": "x"}}), "the chart sets it"),
        (
            scale_set({"persistentVolumes": [CACHE | {"accessModes": ["ReadWriteOnce"]}]}),
            "must all run on one node",
        ),
    ],
)
def test_warned(document, warning):
    assert warning in notices(document)


@pytest.mark.parametrize(("group", "is_warned"), [(None, True), ("Default", False)])
def test_leaving_the_group_out_does_not_move_the_set(group, is_warned):
    before, after = (scale_set({"runnerGroup": name}) for name in ("team", group))
    found = findings(before, after, objects_of=rendered, sandbox=True)
    assert ("leaves the set in the group team" in str(found)) == is_warned


def patched(values):
    return scale_set({"patches": [{"target": {"kind": "HelmRelease"}, "merge": values}]})


def test_a_name_that_a_patch_gives_is_the_one_in_the_outputs_and_the_teardown():
    built = blueprint(patched({"runnerScaleSetName": "other"}))
    assert built.outputs["runs_on"] == "runs-on: other"
    (step,) = built.teardown
    assert {one.labels["actions.github.com/scale-set-name"] for one in step.await_gone} == {"other"}


def test_a_patch_cannot_put_the_credential_into_helms_history():
    said = errors(patched({"githubConfigSecret": {"github_token": "in-clear"}}))
    assert "spec.patches[0].merge.githubConfigSecret: would keep the credential" in said
