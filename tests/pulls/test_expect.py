"""`apply --expect` applies the plan that was reviewed, and no other."""

import re

import pytest

import moorage
from moorage.base.objects import dig
from tests.engine.demo import demo, installed_plugin
from tests.support.cli import cli


@pytest.fixture(scope="module", autouse=True)
def charts(tmp_path_factory):
    with installed_plugin(tmp_path_factory.mktemp("charts")) as folder:
        yield folder


@pytest.fixture
def apply(cluster):
    return lambda *arguments: cluster.run("apply", "--yes", "--no-wait", *arguments)


def plain(namespace, **spec):
    """With no chart, which makes it quick."""
    return demo(namespace, withRelease=False, **spec)


def digest(outcome):
    return outcome.json()["digest"]


def shards(cluster, namespace):
    return dig(cluster.get("ConfigMap", "app-settings", namespace), "data", "shards")


def test_the_digest_of_each_form_lets_that_plan_through(cluster, apply, namespace):
    document = plain(namespace)
    reviewed = digest(cluster.run("plan", document, "-o", "json"))
    assert f"--expect {reviewed}\n" in cluster.run("plan", document).out
    assert f"\nDigest: `{reviewed}`\n" in cluster.run("plan", document, "-o", "markdown").out
    assert moorage.plan(document, cluster.target).digest == reviewed
    applied = apply(document, "--expect", reviewed, "-o", "json").expect(0)
    assert applied.json()["plan"]["digest"] == reviewed
    assert shards(cluster, namespace) == "2"


def test_another_manifest_is_refused_and_the_advice_works(cluster, apply, namespace):
    reviewed = digest(cluster.run("plan", plain(namespace), "-o", "json"))
    with cluster.unwritten():
        refusal = apply(plain(namespace, shards=3), "--expect", reviewed).expect(3)
        with pytest.raises(moorage.NotAsReviewed):
            moorage.apply(plain(namespace, shards=3), cluster.target, expect=reviewed)
    (advised,) = re.findall(r"pass --expect (\w+)", refusal.err)
    apply(plain(namespace, shards=3), "--expect", advised).expect(0)


@pytest.mark.parametrize("meanwhile", ["an edit", "a deletion", "another apply", "a new password"])
def test_what_happened_since_the_review_is_refused(
    meanwhile, cluster, apply, namespace, monkeypatch
):
    def document(**spec):
        return plain(namespace, password={"env": "PASSWORD"}, **spec)

    monkeypatch.setenv("PASSWORD", "the-first-one")
    apply(document()).expect(0)
    reviewed = digest(cluster.run("plan", document(shards=9), "-o", "json"))
    settings = cluster.get("ConfigMap", "app-settings", namespace)
    {
        "an edit": lambda: cluster.edit(settings, {"data": {"shards": "5"}}),
        "a deletion": lambda: cluster.delete("ConfigMap", "app-settings", namespace),
        "another apply": lambda: apply(document(notes={"by": "another"})).expect(0),
        "a new password": lambda: monkeypatch.setenv("PASSWORD", "the-second-one"),
    }[meanwhile]()
    refusal = apply(document(shards=9), "--expect", reviewed).expect(3)
    assert "not the reviewed plan" in refusal.err
    assert shards(cluster, namespace) != "9"


@pytest.mark.parametrize(
    "edit",
    [
        {"notes": {"A_TOKEN": "edited"}},
        {"password": {"env": "OTHER_PASSWORD"}},
        {"password": {"value": "spelt-out"}},
        {"password": None},
    ],
    ids=["a masked value", "another variable", "a literal", "a generated password"],
)
def test_an_edit_that_the_plan_does_not_show_changes_the_digest(
    edit, cluster, namespace, monkeypatch
):
    monkeypatch.setenv("PASSWORD", "the-same-one")
    monkeypatch.setenv("OTHER_PASSWORD", "the-same-one")
    reviewed = plain(namespace, notes={"A_TOKEN": "reviewed"}, password={"env": "PASSWORD"})
    reviewed["metadata"]["public"] = ["A_TOKEN"]
    edited = reviewed | {"spec": reviewed["spec"] | edit}
    assert len({moorage.plan(one, cluster.target).digest for one in (reviewed, edited)}) == 2


def test_an_edit_just_before_the_first_write_stops_it(cluster, apply, namespace):
    apply(plain(namespace)).expect(0)
    newer = plain(namespace, shards=9)

    def confirm(plan):
        settings = cluster.get("ConfigMap", "app-settings", namespace)
        return bool(cluster.edit(settings, {"data": {"shards": "5"}}))

    reviewed = moorage.plan(newer, cluster.target).digest
    with pytest.raises(moorage.RunFailed, match="new since the reviewed plan"):
        moorage.apply(newer, cluster.target, expect=reviewed, confirm=confirm, wait=False)
    assert shards(cluster, namespace) == "5"


def test_the_digest_allows_no_hazard(cluster, apply, namespace):
    apply(plain(namespace)).expect(0)
    smaller = plain(namespace, shards=1)
    expect = ("--expect", digest(cluster.run("plan", smaller, "-o", "json").expect(3)))
    assert "not the reviewed plan" not in apply(smaller, *expect).expect(3).err
    apply(smaller, *expect, "--allow", "app:remove-shards").expect(0)


def test_it_follows_neither_the_order_of_files_nor_a_secret(cluster, namespace):
    def planned(password, order):
        both = [plain(namespace, password=password), plain(namespace, name="second")]
        return digest(cluster.run("plan", *both[::order], "-o", "json"))

    assert planned({"value": "one-password"}, 1) == planned({"value": "another-one"}, -1)


@pytest.mark.long
def test_a_reader_with_no_secrets_reviews_for_the_writer(reader, apply, namespace, monkeypatch):
    for spec in ({"withExtra": True}, {"withExtra": True, "message": "bye"}, {"version": "2.0.0"}):
        document = demo(namespace, password={"env": "PASSWORD"}, **spec)
        reviewed = digest(reader("plan", document, "-o", "json").expect(0))
        with monkeypatch.context() as patch:
            patch.setenv("PASSWORD", "only-the-writer-has-it")
            apply(document, "--expect", reviewed).expect(0)


@pytest.mark.long
def test_a_chart_that_changed_under_its_version_is_refused(cluster, apply, namespace, charts):
    document = demo(namespace, version="2.0.0")
    reviewed = digest(cluster.run("plan", document, "-o", "json"))
    added = "{apiVersion: v1, kind: ConfigMap, metadata: {name: unreviewed}}"
    (charts / "demo-2.0.0/templates/added.yaml").write_text(added)
    apply(document, "--expect", reviewed).expect(3)


@pytest.mark.parametrize("value", ["", "null", "abc123"])
def test_what_is_no_digest_does_not_turn_the_check_off(value):
    failed = cli("apply", "--yes", plain("any"), "--expect", value).expect(1)
    assert "--expect takes the digest" in failed.err
