"""The runner, through an operation that the Demo kind declares, and through `upgrade`."""

import json
import sys
import threading

import pytest

import moorage
from moorage.engines.side_by_side import interruptible
from tests.engine.demo import demo
from tests.support.upgrading import Killed, dying_at

TITLES = ["turn it off", "take the bulb out", "turn it on", "it shines"]
ALLOW = ("--allow", "app:lose-bulb")


def config_map(name, namespace):
    metadata = {"name": name, "namespace": namespace}
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}


@pytest.fixture
def target(cluster, monkeypatch):
    monkeypatch.setenv("MOORAGE_SANDBOX", str(cluster.folder))
    return moorage.Target(sandbox=True)


@pytest.fixture
def lamp(cluster, namespace):
    document = demo(namespace, withRelease=False)
    cluster.sandboxed("apply", "--yes", document).expect(0)
    cluster.put(config_map("lamp", namespace), config_map("bulb", namespace))
    return document


def change_bulb(document, target, watts=60, **more):
    params = {"watts": watts, "reinstall": more.pop("reinstall", False)}
    return moorage.operate(document, "change-bulb", params, target, allow=["app:lose-bulb"], **more)


def test_operate_lists_refuses_and_runs(cluster, namespace, lamp, tmp_path):
    file = tmp_path / "lamp.json"
    file.write_text(json.dumps(lamp))

    def operate(*words):
        return cluster.sandboxed("operate", file, *words)

    with cluster.unwritten():
        listed = operate().expect(0).out
        assert "change-bulb: Takes the old bulb out" in listed
        assert "watts= (integer, required) Of the new one." in listed
        (offered,) = operate("-o", "json").json()["operations"]
        assert offered["params"]["required"] == ["watts"]
        assert "They have change-bulb" in operate("change-fuse").expect(1).err
        assert "params.watts" in operate("change-bulb", "watts=many").expect(1).err
        assert "Did you mean watts" in operate("change-bulb", "wats=1").expect(1).err
        told = operate("change-bulb", "watts=1", "shop=https://me:Zq81hunter@example.com").expect(1)
        assert "holds a credential" in told.err and "Zq81hunter" not in told.text
        assert "app:lose-bulb" in operate("change-bulb", "watts=60", "--yes").expect(3).err
        assert "no terminal" in operate("change-bulb", "watts=60", *ALLOW).expect(1).err
    done = operate("change-bulb", "watts=60", "--yes", *ALLOW, "-o", "json").expect(0).json()
    assert [(one["title"], one["state"]) for one in done["steps"]] == [(t, "done") for t in TITLES]
    assert cluster.get("ConfigMap", "lamp", namespace)["data"] == {"on": "yes", "watts": "60"}
    assert not {"bulb", "moorage-demo-app.cursor"} & set(cluster.names("ConfigMap", namespace))
    assert cluster.names("Lease", namespace) == []


def test_an_interrupted_operation_goes_on_and_keeps_others_out(cluster, namespace, lamp, target):
    with pytest.raises(Killed):
        change_bulb(lamp, target, progress=dying_at("turn it on"))
    status = cluster.sandboxed("status", "--check", lamp).expect(4).out
    assert "change-bulb at step 3 of 4: turn it on, where it has stopped" in status
    with cluster.unwritten():
        refusal = cluster.sandboxed("apply", "--yes", lamp).expect(3).err
        assert "unfinished-operation" in refusal and "change-bulb watts=60" in refusal
        with pytest.raises(moorage.Refused, match="unfinished-operation"):
            change_bulb(lamp, target, watts=100)
    cluster.put(config_map("bulb", namespace))  # a new one, which a repeated step would take out
    assert [step.title for step in change_bulb(lamp, target).steps] == TITLES[2:]
    assert cluster.get("ConfigMap", "bulb", namespace)
    cluster.sandboxed("status", "--check", lamp).expect(0)


@pytest.mark.parametrize(
    "way_out", ["apply --allow app:unfinished-operation", "destroy --delete-data"]
)
def test_an_operation_outlives_destroy_until_it_is_given_up(
    cluster, namespace, lamp, target, way_out
):
    with pytest.raises(Killed):
        change_bulb(lamp, target, progress=dying_at("turn it on"))
    cluster.sandboxed("destroy", "--yes", lamp).expect(0)
    assert "unfinished-operation" in cluster.sandboxed("plan", lamp).expect(3).err
    cluster.sandboxed(*way_out.split(), "--yes", lamp).expect(0)
    cluster.sandboxed("plan", lamp).expect(0)


def test_an_operation_needs_no_record_to_go_on(cluster, namespace, target):
    document = demo(
        namespace,
        withRelease=False,
        withVolume=False,
        password={"secretRef": {"name": "pw", "key": "pw"}},
    )
    cluster.put({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}})
    cluster.put_secret("pw", namespace, {"pw": "a-password"})
    cluster.sandboxed("apply", "--yes", document).expect(0)
    cluster.put(config_map("lamp", namespace))
    with pytest.raises(Killed):
        change_bulb(document, target, reinstall=True, progress=dying_at("put it up"))
    cluster.delete("ConfigMap", "moorage-demo-app", namespace)
    assert "put it up" in cluster.sandboxed("status", "--check", "-n", namespace).expect(4).out
    steps = change_bulb(document, target, reinstall=True).steps
    assert [step.title for step in steps] == ["put it up", *TITLES[2:]]
    cluster.sandboxed("plan", "--detailed-exitcode", document).expect(0)


def test_a_step_that_was_not_shown_is_not_taken(cluster, namespace, lamp, target):
    cluster.delete("ConfigMap", "bulb", namespace)

    def meanwhile(event):
        if (event.subject, event.state) == ("turn it off", "working"):
            cluster.put(config_map("bulb", namespace))

    with pytest.raises(moorage.OperationFailed, match="take the bulb out: this step was not shown"):
        change_bulb(lamp, target, progress=meanwhile)
    assert cluster.get("ConfigMap", "bulb", namespace)


def test_the_lock_is_held_between_the_steps(cluster, namespace, target):
    cluster.sandboxed("apply", "--yes", demo(namespace)).expect(0)
    others = []

    def between(event):
        if (event.subject, event.state) == ("prepare", "done"):
            with pytest.raises(moorage.RunFailed) as failure:
                moorage.destroy(demo(namespace), target, lock_timeout=0)
            others.append(str(failure.value))
            assert not moorage.status(demo(namespace), target)[0].is_in_trouble

    moorage.upgrade(demo(namespace, version="2.0.0"), target, progress=between)
    assert ["it is locked by" in text for text in others] == [True]


@pytest.mark.parametrize(
    "colleague", [("apply", "--set=withExtra=true"), ("destroy", "--delete-data")]
)
def test_an_upgrade_stops_if_a_colleague_acts_at_its_prompt(cluster, namespace, target, colleague):
    cluster.sandboxed("apply", "--yes", demo(namespace)).expect(0)
    cluster.put(config_map("bystander", namespace))
    there = []

    def confirm(shown):
        cluster.sandboxed(*colleague, "--yes", demo(namespace)).expect(0)
        there.extend(cluster.names("ConfigMap", namespace))
        return True

    with pytest.raises(moorage.MoorageError, match="another run has changed"):
        moorage.upgrade(demo(namespace, version="2.0.0"), target, confirm=confirm)
    assert cluster.names("ConfigMap", namespace) == there


def test_an_upgrade_that_stopped_between_two_steps_fails_the_check(cluster, namespace, target):
    cluster.sandboxed("apply", "--yes", demo(namespace)).expect(0)
    newer = demo(namespace, version="2.0.0")
    with pytest.raises(Killed):
        moorage.upgrade(newer, target, progress=dying_at("go to 2.0.0"))
    assert "upgrade at step 2 of 2" in cluster.sandboxed("status", "--check", newer).expect(4).out
    assert [step.title for step in moorage.upgrade(newer, target).steps] == ["go to 2.0.0"]


def test_an_upgrade_refuses_at_once_what_a_step_on_the_way_would(cluster, namespace):
    """The first step keeps two shards, so only the second would lose one."""
    cluster.sandboxed("apply", "--yes", demo(namespace, shards=1)).expect(0)
    newer = demo(namespace, version="2.0.0", shards=1, notes={"detour": "2"})
    with cluster.unwritten():
        assert "app:remove-shards" in cluster.sandboxed("upgrade", "--yes", newer).expect(3).err


def test_an_upgrade_shows_what_only_a_step_on_the_way_deletes(cluster, namespace):
    cluster.sandboxed("apply", "--yes", demo(namespace, withExtra=True)).expect(0)
    newer = demo(namespace, version="2.0.0", withExtra=True, notes={"bare": "yes"})
    plan = cluster.sandboxed("upgrade", "--yes", newer, "-o", "json").expect(0).json()["plan"]
    changes = plan["installations"][0]["changes"]
    assert "app-extra" in [change["name"] for change in changes if change["action"] == "delete"]


def test_the_cursor_in_a_record_of_format_2_resumes(cluster, namespace, target):
    cluster.sandboxed("apply", "--yes", demo(namespace, message="preparing")).expect(0)
    stored = cluster.get("ConfigMap", "moorage-demo-app", namespace)
    cursor = {
        "title": "prepare",
        "fields": {"version": "1.0.0", "message": "preparing"},
        "soak_seconds": 1,
        "from_chart": "1.0.0",
        "position": "1 of 2",
        "operation": "upgrade",
    }
    record = json.loads(stored["data"]["record.json"]) | {"format": 2, "cursor": cursor}
    cluster.edit(stored, {"data": {"record.json": json.dumps(record)}})
    newer = demo(namespace, version="2.0.0")
    assert "upgrade at step 1 of 2: prepare" in cluster.sandboxed("status", newer).out
    assert [step.title for step in moorage.upgrade(newer, target).steps] == [
        "prepare",
        "go to 2.0.0",
    ]
    assert "upgrade at" not in cluster.sandboxed("status", "--check", newer).expect(0).out


def test_an_interrupt_at_any_line_ends_the_work():
    """Python may raise it between any two lines of the main thread."""

    def interrupted_at(number):
        stop, lines = threading.Event(), iter(range(number, -1, -1))

        def trace(frame, event, argument):
            if frame.f_code is not interruptible.__code__:
                return None
            if event == "line" and next(lines, None) == 0:
                raise KeyboardInterrupt
            return trace

        sys.settrace(trace)
        try:
            return interruptible(lambda: stop.wait(30), stop)
        except KeyboardInterrupt:
            return "raised"
        finally:
            sys.settrace(None)

    # The fifth line is the wait itself, and False would be work that nobody told to stop.
    assert [interrupted_at(number) for number in range(5)] == ["raised"] * 4 + [True]
