"""Records as each released format wrote them. Never regenerate these fixtures: add new ones."""

import json
from dataclasses import replace

import pytest

import moorage
from moorage.base.objects import Query, Ref
from moorage.engines.kube.state.record import ObjectEntry, ReleaseEntry
from moorage.engines.kube.state.record_format import FORMAT, decode, encode
from moorage.errors import MoorageError
from moorage.manifest.stored import with_defaults_of_format_2
from tests.support.upstream import EXAMPLES, ROOT


def saved(name):
    return json.loads((ROOT / "tests" / "fixtures" / f"record-{name}.json").read_text())


def content(config_map):
    return json.loads(config_map["data"]["record.json"])


@pytest.mark.parametrize("name", ["1-clickhouse", "1-operator"])
def test_it_opens_whole_and_keeps_its_name_and_labels(name):
    old = saved(name)
    new, attachments, _ = encode(decode(old))
    assert attachments == []
    manifest = with_defaults_of_format_2(content(old)["manifest"])
    changed = {"format": FORMAT, "manifest": manifest}
    assert {key: content(new)[key] for key in content(old)} == content(old) | changed
    assert [entry["manifest"] for entry in content(new)["journal"]] == [manifest]
    assert decode(new) == decode(old)
    for key in ("name", "namespace", "labels"):
        assert new["metadata"][key] == old["metadata"][key]


def test_a_credential_in_a_plain_field_is_not_handed_out(empty_cluster):
    old = saved("1-clickhouse")
    record = content(old)
    record["manifest"]["spec"]["settings"] = {"s3/secret_access_key": "Zq7planted4Tz9"}
    old["data"]["record.json"] = json.dumps(record)
    empty_cluster.put_namespace("data")
    empty_cluster.put(old)
    found = moorage.recorded("KubernetesClickHouse/analytics", empty_cluster.target)
    assert list(found["spec"]["settings"]) == ["s3/secret_access_key"]
    assert "planted" not in json.dumps(found)
    empty_cluster.sandboxed("outputs", "KubernetesClickHouse/analytics").expect(0)


def test_it_still_gives_outputs_and_guards_the_data(empty_cluster):
    empty_cluster.put_namespace("data")
    empty_cluster.put(saved("1-clickhouse"))
    shown = empty_cluster.sandboxed("outputs", "KubernetesClickHouse/analytics", "-n", "data")
    assert "clickhouse-analytics.data.svc" in shown.expect(0).out
    fewer = [EXAMPLES / "clickhouse.yaml", "--set", "cluster.shardCount=1"]
    assert "remove-shards" in empty_cluster.sandboxed("plan", *fewer).expect(3).text


def test_a_newer_format_is_refused():
    newer = saved("1-operator")
    newer["data"]["record.json"] = json.dumps(content(newer) | {"format": FORMAT + 1})
    with pytest.raises(MoorageError, match="written by a newer moorage"):
        decode(newer)


@pytest.mark.parametrize(("size", "is_attached"), [(24 * 1024, False), (24 * 1024 + 1, True)])
def test_the_fullest_record_takes_under_half_a_config_map(size, is_attached):
    def value(size):
        return {"a": "x" * (size - len('{"a":""}'))}

    record, large, listed = decode(saved("1-operator")), value(size), value(size - 2)
    entry = replace(record.journal[0], manifest=large)
    names = ["x" * 200 + str(number) for number in range(60)]
    refs = [Ref("v1", "Secret", name, "data") for name in names]
    full = replace(
        record,
        objects=dict.fromkeys(refs, ObjectEntry(0)),
        releases={"one": ReleaseEntry(0, tuple(refs))},
        volumes=tuple(Query("v1", "PersistentVolumeClaim", name=name) for name in names),
        needs=tuple(refs),
        remembered=(listed,),
        revisions=large,
        outputs=large,
        manifest=large,
        applying=entry,
        journal=(entry,) * 10,
    )
    config_map, attachments, _ = encode(full)
    assert bool(attachments) is is_attached
    assert len(config_map["data"]["record.json"]) < 512 * 1024
