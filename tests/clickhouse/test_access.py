"""Nobody gets in, and nothing gets out in clear, unless the manifest says so."""

import pytest

import moorage
from moorage.manifest.stored import with_defaults_of_format_2
from tests.clickhouse import engine
from tests.clickhouse.test_hazards import patch
from tests.clickhouse.test_importing import CHI, configured, imported
from tests.support.manifests import blueprint, errors, manifest, notices, planned, with_spec
from tests.support.paths import find
from tests.support.scenes import hazards
from tests.support.upstream import EXAMPLES

SINGLE = manifest("KubernetesClickHouse", "db", {"version": "25.8"})
PUBLIC = {"ingress": {"enabled": True, "hostname": "db.example.com"}}
TLS = {"tls.secretName": "certificate"}
NO_PASSWORD = {"passwordType": "none", "networks": ["10.0.0.0/8"]}
GUEST = {"users": [{"name": "guest", "allowNoPassword": True, **NO_PASSWORD}]}
BACKUP = {"backup.s3": {"endpoint": "https://s3.example.com", "bucket": "backups"}}
DISK = "storage_configuration/disks/safe"
ENCRYPTED = {"settings": {f"{DISK}/type": "encrypted", f"{DISK}/disk": "default"}}
IN_A_FILE = (
    "<clickhouse><storage_configuration><disks><safe><type>encrypted</type></safe></disks>"
    "</storage_configuration></clickhouse>"
)
IN_A_PATCH = patch(configuration={"users": {"guest/networks/ip": "::/0"}})
USER_FILE = "<clickhouse><users><z>{}</z></users></clickhouse>"
OPEN_FILE = {"users.d/a.xml": USER_FILE.format("<no_password/>")}
CHOSEN = {"allowNoPassword": True}
WIDENED = {
    "ingress.sourceRanges": ["10.0.0.0/8"],
    "patches": [
        {"target": {"kind": "Service"}, "merge": {"spec": {"loadBalancerSourceRanges": None}}}
    ],
}
OPEN = {
    "a patch's ranges": (PUBLIC | WIDENED, "ingress.allowPlainText"),
    "a patch's user": (IN_A_PATCH, "allowNoPassword"),
    "a file's user": ({"files": OPEN_FILE}, "allowNoPassword"),
    "a patch's file": (patch(configuration={"files": OPEN_FILE}), "allowNoPassword"),
    "empty": ({"files": {"users.d/a.xml": USER_FILE.format("<password/>")}}, "allowNoPassword"),
    "in YAML": ({"files": {"users.d/a.yaml": "users:\n z:\n  password:"}}, "allowNoPassword"),
    "a file's guest": (PUBLIC | TLS | CHOSEN | {"files": OPEN_FILE}, "ingress.allowAnonymous"),
    "plain text": (PUBLIC, "ingress.allowPlainText"),
    "to an office": (PUBLIC | {"ingress.sourceRanges": ["8.8.8.0/24"]}, "ingress.allowPlainText"),
    "kept ports": (PUBLIC | TLS | {"tls.keepPlainPorts": True}, "ingress.allowPlainText"),
    "a guest": (PUBLIC | TLS | GUEST, "ingress.allowAnonymous"),
    "a patch's guest": (PUBLIC | TLS | CHOSEN | IN_A_PATCH, "ingress.allowAnonymous"),
    "a user": ({"users": [{"name": "app", **NO_PASSWORD}]}, "users[0].allowNoPassword"),
    "default": ({"defaultUser": NO_PASSWORD}, "defaultUser.allowNoPassword"),
    "a disk": (BACKUP | ENCRYPTED, "backup.allowDecrypted"),
    "a file's disk": (BACKUP | {"files": {"a.xml": IN_A_FILE}}, "backup.allowDecrypted"),
}


@pytest.mark.parametrize(("fields", "consent"), OPEN.values(), ids=OPEN)
def test_it_validates_and_is_refused_until_it_is_chosen(fields, consent, tmp_path):
    document = with_spec(SINGLE, fields)
    assert f"spec.{consent}: true" in notices(document)
    assert hazards(None, document) == ["left-open"]
    with pytest.raises(moorage.Refused):
        moorage.export("tofu", document, tmp_path)
    assert hazards(None, with_spec(document, {consent: True})) == []
    assert hazards(None, with_defaults_of_format_2(document)) == []


@pytest.mark.parametrize(
    "fields",
    [
        PUBLIC | TLS,
        PUBLIC | GUEST | {"ingress.sourceRanges": ["10.0.0.0/8"]},
        PUBLIC | TLS | GUEST | {"users[0].networks": None},
        {"users": [{"name": "a", **NO_PASSWORD, "settings": {"k8s_secret_password": "a/b"}}]},
        IN_A_PATCH | {"users": [{"name": "guest"}]},
        {"files": {"users.d/a.xml": USER_FILE.format('<password from_env="Z"/>')}},
        ENCRYPTED,
        BACKUP,
    ],
)
def test_what_needs_no_choice(fields):
    assert blueprint(with_spec(SINGLE, fields)).openings == ()


def test_plantons_public_balancer_renders_and_its_refusal_names_the_way_on():
    document = with_spec(SINGLE, PUBLIC) | {"apiVersion": "kubernetes.planton.dev/v1"}
    assert find(planned(document), "Service/db-external-lb")
    assert hazards(None, document) == ["left-open"]
    assert hazards(None, with_spec(document, {"ingress.allowPlainText": True})) == []


def test_import_writes_out_who_has_no_password():
    document = imported(configured(users={"guest/networks/ip": "::/0"})).manifest
    chosen = {one["name"] for one in document["spec"]["users"] if one.get("allowNoPassword")}
    assert chosen == {"guest"}
    assert blueprint(document).openings == ()


@pytest.mark.parametrize("found", [{"files": OPEN_FILE}, {"users": {"a.b/networks/ip": "::/0"}}])
def test_import_consents_to_users_that_it_cannot_list(found):
    document = imported(configured(**found)).manifest
    assert document["spec"]["allowNoPassword"]
    assert blueprint(document).openings == ()


ALL_RIGHTS = with_spec(SINGLE, {"users": [{"name": "app"}]})
NO_RIGHTS = with_spec(ALL_RIGHTS, {"users[0].grants": []})


def test_an_empty_list_grants_nothing_in_the_real_engine():
    document = with_spec(NO_RIGHTS, {"users[1].name": "admin"})
    with engine.started(find(planned(document), CHI)["spec"]["configuration"]) as ask:
        assert ask("SELECT name FROM system.users WHERE name = 'app'") == "app"
        assert ask("SHOW GRANTS FOR app") == ""
        assert "INSERT" in ask("SHOW GRANTS FOR admin")


def test_only_a_running_user_that_had_all_rights_is_guarded():
    some = with_spec(ALL_RIGHTS, {"users[0].grants": ["GRANT SELECT ON a.*"]})
    assert hazards(ALL_RIGHTS, NO_RIGHTS) == ["revoke-all"]
    assert hazards(SINGLE, with_spec(SINGLE, {"defaultUser.grants": []})) == ["revoke-all"]
    assert [hazards(before, NO_RIGHTS) for before in (None, SINGLE, some, NO_RIGHTS)] == [[]] * 4


def test_a_stored_empty_list_still_means_all_rights():
    assert planned(with_defaults_of_format_2(NO_RIGHTS)) == planned(ALL_RIGHTS)


@pytest.mark.parametrize("key", ["access_management", "allow_databases/database"])
def test_no_grants_beside_a_setting_that_grants_would_stop_the_server(key):
    settings = {"users[0].settings": {key: "1"}}
    configuration = find(planned(with_spec(ALL_RIGHTS, settings)), CHI)["spec"]["configuration"]
    assert engine.works(configuration)
    configuration["users"] |= find(planned(NO_RIGHTS), CHI)["spec"]["configuration"]["users"]
    assert not engine.works(configuration)
    assert "cannot stand beside" in errors(with_spec(NO_RIGHTS, settings))


@pytest.mark.parametrize("example", sorted(EXAMPLES.glob("clickhouse*.yaml")), ids=lambda p: p.stem)
def test_an_example_leaves_nothing_open_and_draws_no_warning(example):
    assert "warning" not in notices(example)
    assert blueprint(example).first_export_errors == ()


def test_a_stored_manifest_with_a_redacted_hash_opens():
    user = {"name": "app", "passwordType": "sha256", "password": {"value": "ab" * 32}}
    (given,) = moorage.load(with_spec(SINGLE, {"users": [user]}))
    assert blueprint(given.to_mapping()).outputs == blueprint(given).outputs
