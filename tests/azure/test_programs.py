"""The init program and the wrapper, as real processes, straight from the rendered template."""

import signal
import time

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from moorage.base import tools
from tests.azure import contracts
from tests.azure.github_server import INSTALLATION_TOKEN, LOST, TOKEN, refusal
from tests.azure.replica import Replica, search_path
from tests.azure.samples import AS_APP, runners

JQ = tools.Package("jq", "1.8.1")
REGISTER = "generate-jitconfig"
A_JOB = "listen accept hook:STARTED hook:COMPLETED"


def pem(key):
    form = serialization.PrivateFormat.TraditionalOpenSSL  # as GitHub hands it out
    return key.private_bytes(
        serialization.Encoding.PEM, form, serialization.NoEncryption()
    ).decode()


@pytest.fixture(scope="module")
def jq():
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("MOORAGE_OFFLINE")
        return tools.locate("jq", JQ)


@pytest.fixture
def replica(github, certificate, app_key, tmp_path, jq):
    """Makes the test's replica, and afterwards looks for secrets in all that it logged."""
    made = []

    def make(*changes, **stored):
        vault = {"token": TOKEN + "\n", "app-key": pem(app_key)}
        vault |= {name.replace("_", "-"): value for name, value in stored.items()}
        env = {"PATH": search_path(jq), "SSL_CERT_FILE": str(certificate)}
        made.append(Replica(runners({"github.apiUrl": github.url}, *changes), tmp_path, vault, env))
        return made[-1]

    yield make
    (only,) = made
    secrets = [
        line for value in only.vault.values() for line in value.splitlines() if len(line) > 9
    ]
    secrets += [one.headers["Authorization"].removeprefix("Bearer ") for one in github.requests]
    logs = "".join(only.logs)
    assert logs
    assert [one for one in (*secrets, *github.configurations.values()) if one in logs] == []


@pytest.fixture
def registered(replica):
    one = replica()
    assert one.register().names == ["registered"]
    return one


def test_an_app_registers_a_runner_that_serves_one_job(replica, github, app_key):
    github.groups[7] = {}
    pool = {"runnerGroupId": 7, "labels": ["[gpu]", "a$$b"], "cpu": 0.5}
    pod = replica(AS_APP, {f"pools[].{key}": value for key, value in pool.items()})

    assert pod.register().code == 0
    (name,) = github.names()
    assert github.sent_to(REGISTER)[0].body == {
        "name": name,
        "runner_group_id": 7,
        "labels": ["[gpu]", "a$$b"],
        "work_folder": "_work",
    }
    least = {"permissions": {"organization_self_hosted_runners": "write"}}
    assert github.sent_to("access_tokens")[0].body == least
    assert INSTALLATION_TOKEN not in github.tokens

    ended = pod.run(A_JOB)
    assert (ended.code, ended.names) == (0, ["job_started", "job_completed"])
    completed = ended.events[1]
    assert completed.pop("seconds") >= 0
    assert completed == {
        "moorage": "ci",
        "event": "job_completed",
        "pool": "small",
        "runner": name,
        "repository": "acme/api",
        "workflow": 'Build "all" $(now)\n',
        "job": "test",
        "runId": "77",
        "runAttempt": "1",
        "cpu": 0.5,
    }
    seen = pod.seen_by_runner()
    configuration = seen["env"].pop("ACTIONS_RUNNER_INPUT_JITCONFIG")
    assert configuration == github.configurations[name]
    for secret in (configuration, INSTALLATION_TOKEN, pem(app_key).splitlines()[1]):
        assert secret not in str(seen)


def test_a_token_registers_in_group_1_and_the_runner_gets_its_variables_as_written(replica, github):
    text = {"A": "[concat('a')]", "B": "$$ $(MOORAGE_POOL) $$$(x) $HOME$", "C": "[[x", "D": ""}
    pod = replica({"pools[].env": text})
    assert pod.register(RUNNER_GROUP_ID="").code == 0
    assert github.sent_to(REGISTER)[0].body["runner_group_id"] == 1
    assert pod.run(A_JOB).code == 0
    assert text.items() <= pod.seen_by_runner()["env"].items()
    assert TOKEN not in str(pod.seen_by_runner())


def test_a_key_whose_line_breaks_were_escaped_still_signs(replica, app_key):
    assert replica(AS_APP, app_key=pem(app_key).replace("\n", "\\n")).register().code == 0


def test_another_apps_key_is_refused(replica):
    ended = replica(AS_APP, app_key=pem(rsa.generate_private_key(65537, 2048))).register()
    assert (ended.code, ended.names) == (1, ["register_failed"])
    assert "401" in ended.reason
    assert "private key" in ended.reason


@pytest.mark.parametrize(
    ("changes", "stored", "reason", "requests"),
    [
        ({}, {"token": "a-revoked-token"}, "401 Bad credentials (check the token", 1),
        ({}, {"token": "first-line-of-key\nsecond-line-of-key"}, "holds spaces or line breaks", 0),
        (AS_APP, {"app_key": "not-a-key-at-all"}, "not an unencrypted RSA key", 0),
        ({"github.organization": "other"}, {}, "404 Not Found (check the organization", 1),
        ({"pools[].runnerGroupId": 9}, {}, "the runner group id", 1),
        (AS_APP | {"github.app.installationId": 9}, {}, "installations/9/access_tokens: 404", 1),
    ],
)
def test_a_wrong_setting_fails_at_once_and_is_named(
    replica, github, changes, stored, reason, requests
):
    pod = replica(changes, **stored)
    ended = pod.register()
    assert (ended.code, ended.names, len(github.requests)) == (1, ["register_failed"], requests)
    assert reason in ended.reason
    assert not (pod.volume / "jit-config").exists()


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        (refusal(403, "Resource not accessible"), "needs write access"),
        (refusal(422, f"quoting {TOKEN}"), "422 quoting ***"),
        (refusal(403, Retry_After=3000), "rate limited for 3000 s"),
        (refusal(403, X_RateLimit_Remaining=0, X_RateLimit_Reset=2**32), "rate limited for"),
    ],
)
def test_what_waiting_cannot_mend_is_not_tried_again(replica, github, fault, reason):
    github.faults[REGISTER] = [fault]
    ended = replica().register()
    assert (ended.code, len(github.requests)) == (1, 1)
    assert reason in ended.reason


def test_a_redirect_is_not_followed(replica, github):
    github.faults[REGISTER] = [refusal(302, Location=f"{github.url}/rate_limit")]
    assert (replica().register().code, len(github.requests)) == (1, 1)


def test_rate_limits_and_server_errors_are_tried_again(replica, github):
    github.faults["access_tokens"] = [refusal(503)]
    github.faults[REGISTER] = [
        refusal(403, X_RateLimit_Remaining=0, X_RateLimit_Reset=1),
        refusal(403, Retry_After=0),
        refusal(429),
        refusal(502),
    ]
    ended = replica(AS_APP).register()
    assert (ended.code, ended.names) == (0, ["register_retry"] * 5 + ["registered"])


def test_it_gives_up_after_five_tries_and_still_revokes_its_token(replica, github):
    github.faults[REGISTER] = [refusal(500)] * 9
    ended = replica(AS_APP).register()
    assert (ended.code, ended.names[-1]) == (1, "register_failed")
    assert len(github.sent_to(REGISTER)) == 5
    assert len(github.sent_to("installation/token")) == 1


def test_a_lost_reply_leaves_no_registration_behind(replica, github):
    github.faults[REGISTER] = [LOST]
    pod = replica()
    assert pod.register().names == ["register_retry", "registration_removed", "registered"]
    lost, conflicting, new = (one.body["name"] for one in github.sent_to(REGISTER))
    assert lost == conflicting != new
    assert github.names() == [new]
    assert (pod.volume / "jit-config").read_text() == github.configurations[new]


def test_endless_name_conflicts_end(replica, github):
    github.faults[REGISTER] = [refusal(409, "Already exists")] * 9
    assert "409 Already exists" in replica().register().reason
    assert len({one.body["name"] for one in github.sent_to(REGISTER)}) == 5


def test_only_our_own_old_offline_registrations_are_swept(replica, github):
    now = int(time.time())
    for index in range(100):
        github.add_runner(f"laptop-{index}")
    github.add_runner(f"ci-small-{now - 60}-0000000a")
    github.add_runner(f"ci-small-{now - 3600}-0000000b", status="online")
    github.add_runner(f"ci-small-{now - 3600}-0000000c", busy=True)
    github.add_runner(f"ci-small-2-{now - 3600}-0000000d")
    staying = set(github.names())
    stale = github.add_runner(f"ci-small-{now - 3600}-0000000e")["name"]
    assert replica().register().code == 0
    assert staying < set(github.names())
    assert stale not in github.names()


def test_a_failed_sweep_does_not_cost_the_runner(replica, github):
    github.faults["runners"] = [refusal(500)]
    assert replica().register().code == 0
    assert github.faults["runners"] == []


def test_an_idle_runner_is_stopped(registered):
    ended = registered.run_past_idle_limit("listen wait", after="waiting")
    assert (ended.code, ended.names) == (0, ["idle_exit"])
    assert "stopped in good order" in ended.log


def test_an_idle_runner_is_left_alone_within_the_limit(registered):
    ended = registered.run_watched("listen work hook:STARTED hook:COMPLETED", after="working")
    assert (ended.code, ended.names) == (0, ["job_started", "job_completed"])


def test_a_runner_that_ignores_the_stop_is_not_waited_for(registered):
    ended = registered.run_past_idle_limit(
        "ignore-signals listen wait", after="waiting", MOORAGE_GRACE_SECONDS="-1"
    )
    assert (ended.code, ended.names) == (0, ["idle_exit"])


@pytest.mark.parametrize("steps", ["hook:STARTED work", "worker work hook:STARTED"])
def test_a_busy_runner_outlives_the_idle_limit(registered, steps):
    ended = registered.run_past_idle_limit(f"listen {steps} hook:COMPLETED", after="working")
    assert (ended.code, ended.names) == (0, ["job_started", "job_completed"])


def test_term_reaches_the_runner_and_the_job_is_still_counted(registered):
    process, log = registered.start_runner("listen accept hook:STARTED wait"), ""
    while "waiting" not in log and (line := process.stdout.readline()):
        log += line
    process.send_signal(signal.SIGTERM)
    ended = registered.finish(process, log)
    assert (ended.code, ended.names) == (143, ["job_started", "job_interrupted", "terminated"])
    assert ended.events[1]["repository"] == "acme/api"
    assert "stopped in good order" in ended.log


@pytest.mark.parametrize(
    ("steps", "reason"),
    [
        ("exit:1", "exited without a job (exit code 0): An error occurred: no session"),
        ("exit:7", "no longer serves this version"),
        ("listen accept hook:STARTED die", "in the middle of a job"),
        ("listen accept die", "before its job began"),
    ],
)
def test_a_failure_that_run_sh_hides_fails_the_execution(registered, steps, reason):
    ended = registered.run(steps)
    assert (ended.code, ended.names[-1]) == (1, "runner_failed")
    assert reason in ended.reason


def test_endless_restarts_are_a_failure_and_not_idleness(registered):
    ended = registered.run_past_idle_limit("exit:2", after="Restarting", MOORAGE_GRACE_SECONDS="-1")
    assert (ended.code, ended.names) == (1, ["runner_failed"])
    assert "kept restarting" in ended.reason


def test_a_job_that_fails_in_its_set_up_is_not_the_runners_failure(registered):
    ended = registered.run("listen accept report")
    assert (ended.code, ended.names) == (0, ["job_setup_failed"])


def test_an_image_without_the_runner_is_named(registered):
    (registered.home / "run.sh").unlink()
    assert "the image has no" in registered.run(A_JOB).reason


def test_the_openapi_check_can_fail():
    operations, call = (
        contracts.github_operations(),
        ("POST", f"/orgs/a/actions/runners/{REGISTER}"),
    )
    body = {"name": "n", "runner_group_id": 1, "labels": ["a"]}
    assert operations.request_problems(*call, {}, body) == []
    for wrong in ({"runner_group_id": "1"}, {"labels": []}, {"workFolder": "_work"}):
        assert operations.request_problems(*call, {}, body | wrong)
    assert operations.reply(*call, 201, {"encoded_jit_config": 5})[1]
