"""A value that would stop a server is refused. ClickHouse's own engine says which those are."""

import subprocess
import sys

import pytest

import moorage
from tests.clickhouse import engine, settings_table
from tests.support.manifests import blueprint, errors, manifest, notices, planned
from tests.support.paths import find
from tests.support.upstream import EXAMPLES


def clickhouse(**spec):
    return manifest("KubernetesClickHouse", "db", {"version": "25.8"} | spec)


def configuration(source):
    return find(planned(source), "ClickHouseInstallation")["spec"]["configuration"]


def agree(document, unchecked, words):
    """moorage refuses it with these words, and so does the engine. With none, both accept it."""
    if words:
        assert words in errors(document)
        assert not engine.works(unchecked)
    else:
        assert notices(document) == ""
        assert engine.works(configuration(document))


def test_the_engine_works_with_nothing_wrong():
    assert engine.works(
        configuration(clickhouse(users=[{"name": "u"}], secretSettings={"macros/m": "x"}))
    )


def test_the_table_is_that_of_the_pinned_engine():
    assert settings_table.FILE.read_text() == settings_table.table_text()


def test_the_table_is_read_only_for_a_manifest_that_needs_it():
    program = (
        "import sys, moorage\n"
        "from moorage.components.clickhouse.server.settings.table import table\n"
        "for file in sys.argv[1:]: moorage.validate(file); print(table.cache_info().currsize)"
    )
    files = [EXAMPLES / f"{name}.yaml" for name in ("clickhouse", "clickhouse-production")]
    assert subprocess.check_output([sys.executable, "-c", program, *files]).split() == [b"0", b"1"]


def test_the_production_example_loads_and_takes_effect():
    with engine.started(configuration(EXAMPLES / "clickhouse-production.yaml")) as ask:
        assert "max_execution_time = 60" in ask("SHOW CREATE PROFILE reporting")
        assert ask("SHOW GRANTS FOR ingest") == "GRANT INSERT ON events.* TO ingest"


@pytest.mark.parametrize(
    ("grant", "words"),
    [
        ("GRANT SELECT ON a.* TO u", "Leave TO or FROM out"),
        ("REVOKE SELECT ON a.b FROM u", "Leave TO or FROM out"),
        ("GRANT SELCT ON a.*", "Did you mean SELECT?"),
        ("GRANT SELECT INSERT ON a.*", "no privilege SELECT INSERT"),
        ("GRANT SELECT ON my-db.*", "backticks"),
        ("GRANT SELECT ON 'a'.*", "backticks"),
        ("GRANT SELECT ON 1.*", "backticks"),
        ("GRANT SELECT ON é.*", "backticks"),
        ("GRANT SELECT ON *.b", "is not *.*"),
        ("GRANT SELECT ON a.b.c", "is not *.*"),
        ("GRANT SELECT ON `a.*", "is not *.*"),
        ("GRANT SELECT ON a.*; GRANT INSERT ON a.*", "is not *.*"),
        ("GRANT SELECT ON a.*, b.*", "its own privileges"),
        ("GRANT SELECT, ON a.*", "its own privileges"),
        ("GRANT SELECT", "is not of the form"),
        ("GRANT analyst", "Roles cannot be granted"),
        ("GRANT ON CLUSTER c SELECT ON a.b", "has ON CLUSTER"),
        ("GRANT SHOW USERS ON a.*", "Grant it ON *.*"),
        ("GRANT CREATE DATABASE ON a.b", "Grant it ON database.*"),
        ("GRANT SELECT(a) ON a.*", "on columns"),
        ("GRANT DROP TABLE(a) ON a.b", "on columns"),
        ("GRANT SELECT, CREATE USER ON a.*", "takes one name"),
    ],
)
def test_a_malformed_grant(grant, words):
    unchecked = {"users": {"u/password": "x", "u/grants/query": grant}}
    agree(clickhouse(users=[{"name": "u", "grants": [grant]}]), unchecked, words)


def test_grants_that_a_server_takes():
    grants = [
        "GRANT SELECT ON `my-db`.*",
        'GRANT SELECT ON "a TO b" . `c``, ON d`',
        "GRANT SELECT ON `a<b&c`.*",
        "grant select(a, `b c`), insert on a.b with grant option;",
        "GRANT SELECT ON a.*,\n  INSERT ON b.* -- for the loader",
        "GRANT SELECT ON a*.*",
        "GRANT SELECT ON a.b*",
        "GRANT SELECT ON 1a.to",
        "GRANT SELECT ON *",
        "GRANT dictGet ON a.b",
        "GRANT ALL ON a.* WITH REPLACE OPTION",
        "GRANT SOURCES, CREATE TEMPORARY TABLE, CREATE USER ON *.*",
        "GRANT NAMED COLLECTION ON x",
        "GRANT TABLE ENGINE ON MergeTree",
        "GRANT READ ON S3",
        "GRANT USAGE ON *.*",
        "GRANT CURRENT GRANTS ON a.*",
        "REVOKE GRANT OPTION FOR SELECT ON a.b",
    ]
    agree(clickhouse(users=[{"name": "u", "grants": grants}]), None, "")


@pytest.mark.parametrize(
    ("key", "value", "words"),
    [
        ("max_memroy_usage", "1", "Did you mean max_memory_usage?"),
        ("Max_Threads", "1", "Did you mean max_threads?"),
        ("max_concurrent_queries", "4", "Move it to spec.settings.max_concurrent_queries"),
        ("index_granularity", "4", "Move it to spec.settings.merge_tree/index_granularity"),
        ("max_threads", "many", "a whole number or auto"),
        ("max_memory_usage", "10GB", "a whole number"),
        ("max_memory_usage", "1.5G", "a whole number"),
        ("max_memory_usage", "1e9", "a whole number"),
        ("max_memory_usage", "-1", "a whole number"),
        ("max_memory_usage", "", "a whole number"),
        ("max_execution_time", "60s", "a number of seconds"),
        ("log_queries", "yes", "0, 1, true or false"),
        ("max_block_size", "0", "above 0"),
        ("load_balancing", "RANDOM", "Did you mean random?"),
        ("join_algorithm", "hash,quick", "no such value"),
        ("session_timezone", "Europe/berlin", "Did you mean Europe/Berlin?"),
        ("profile", "absent", "no settings for 'absent'"),
        ("constraints/max_thread/max", "1", "Did you mean max_threads?"),
        ("constraints/max_threads/max", "many", "a whole number"),
        ("constraints/max_threads/most", "1", "must end in one of"),
    ],
)
def test_a_profile_setting_that_stops_a_server(key, value, words):
    agree(clickhouse(profiles={"p": {key: value}}), {"profiles": {f"p/{key}": value}}, words)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"max_concurrent_queries": "many"}, "a whole number"),
        ({"max_server_memory_usage_to_ram_ratio": "90%"}, "Give a number"),
        ({"merge_tree/parts_to_delay_inserts": "1"}, "Did you mean parts_to_delay_insert?"),
        ({"merge_tree/parts_to_delay_insert": "x"}, "a whole number"),
        ({"merge_tree/max_threads": "1"}, "spec.profiles.default.max_threads"),
        ({"merge_tree/index_granularity": "0"}, "at least 1"),
        ({"merge_tree/index_granularity_bytes": "10"}, "at least 1024"),
        ({"mark_cache_policy": "MRU"}, "LRU or SLRU"),
        ({"default_profile": "absent"}, "no settings for 'absent'"),
        ({"system_profile": "absent"}, "no settings for 'absent'"),
        ({"mark_cache_policy": "LRU", "system_profile": "default", "timezone": "US/Eastern"}, ""),
        ({"background_pool_size": "12"}, "a size of 13"),
        ({"background_merges_mutations_concurrency_ratio": "1"}, "16 places"),
        ({"merge_tree/number_of_free_entries_in_pool_to_execute_mutation": "33"}, "32 places"),
        ({"background_pool_size": "13", "mark_cache_size": "1Gi", "listen_try": "1"}, ""),
        ({"background_pool_size": "4", "background_merges_mutations_concurrency_ratio": "7"}, ""),
    ],
)
def test_server_settings(settings, words):
    agree(clickhouse(settings=settings), {"settings": settings}, words)


def test_profile_settings_that_a_server_takes():
    profile = {
        "profile": "readonly",
        "max_threads": "auto",
        "max_memory_usage": "10Gi",
        "max_execution_time": "1.5",
        "log_queries": "True",
        "join_algorithm": "hash, auto",
        "allow_experimental_map_type": 1,
        "constraints/max_threads/max": 8,
        "constraints/max_memory_usage/readonly": "",
        "constraints/merge_tree_index_granularity/max": 8192,
    }
    agree(clickhouse(profiles={"p": profile}), None, "")


# The library skips a server's checks of these, or ignores them as a server does.
@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ({"settings": {"max_threads": 8}}, "Move it to spec.profiles.default.max_threads"),
        ({"secretSettings": {"max_threads": "8"}}, "Move it to spec.profiles.default"),
        ({"settings": {"max_concurent_queries": 8}}, "Did you mean max_concurrent_queries?"),
        ({"settings": {"max_parts_in_total": 8}}, "spec.settings.merge_tree/max_parts_in_total"),
        ({"settings": {"profiles/default/max_threads": 8}}, "Use spec.profiles"),
        ({"settings": {"query_log/ttl": "event_date + 1"}}, "logging.retentionDays"),
        ({"settings": {"max_server_memory_usage": 4096}}, "is in bytes"),
        ({"settings": {"timezone": "Europe/Berln"}}, "Did you mean Europe/Berlin?"),
        ({"settings": {"listen_try": "maybe"}}, "0, 1, true or false"),
        ({"settings": {"max_open_files": "many"}}, "a whole number"),
        ({"settings": {"mysql_port": "9K"}}, "a port's number"),
        ({"settings": {"background_fetches_pool_size": 0}}, "at least 1"),
        ({"container": {"resources": {"limits": {"memory": "128Mi"}}}}, "at least 256Mi"),
        (
            {
                "cluster": {"isEnabled": True},
                "coordination": {"keeperConfig": {"resources": {"limits": {"memory": "16Mi"}}}},
            },
            "at least 64Mi",
        ),
        ({"profiles": {"default": {"background_pool_size": 4}}}, "spec.profiles.default.back"),
        ({"profiles": {"p": {"max_thread": 1}}, "version": "24.8"}, "Did you mean max_threads?"),
    ],
)
def test_other_refusals(spec, words):
    assert words in errors(clickhouse(**spec))


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ({"profiles": {"p": {"a_later_idea": 1}}}, "Unless 25.8 has, a server would not start"),
        ({"profiles": {"p": {"max_thread": 1}}, "version": "26.3"}, "Did you mean max_threads?"),
        ({"users": [{"name": "u", "grants": ["GRANT FLY ON *.*"]}], "version": "latest"}, "FLY"),
        ({"settings": {"mergetree/index_granularity": 1}}, "Did you mean merge_tree?"),
        ({"settings": {"merge_tree/storage_policy": "s3"}}, "storage_configuration/policies/s3"),
        ({"settings": {"storage_configuration/policies/p/volumes/v/disk": "s3"}}, "disks/s3"),
    ],
)
def test_warnings(spec, words):
    assert words in notices(clickhouse(**spec))


def test_settings_that_only_look_wrong():
    settings = {"allow_no_password": 0, "max_table_size_to_drop": 0, "text_log": "_remove_"}
    settings |= {"my_rollup/default/function": "max", "timezone": "UTC"}
    settings |= {
        "storage_configuration/disks/cold/path": "/cold/",
        "storage_configuration/policies/p/volumes/v/disk": ["default", "cold"],
        "merge_tree/storage_policy": "p",
    }
    assert notices(clickhouse(settings=settings, profiles={"p": {"SQL_tenant": "'a'"}})) == ""


def test_a_value_above_nested_settings_is_found_among_thousands():
    settings = {f"macros/m{index}": "1" for index in range(5000)} | {"macros/m7/a/b": "1"}
    assert "would drop macros/m7/a/b" in errors(clickhouse(settings=settings))


SECRET_FIELDS = {
    "spec.password": lambda value: {"password": value},
    "spec.users[0].password": lambda value: {"users": [{"name": "u", "password": value}]},
    "spec.secretSettings.macros/m": lambda value: {"secretSettings": {"macros/m": value}},
}


@pytest.mark.parametrize("secret", ["top&secret", "top<secret", "top]]>secret", "top\x01secret"])
@pytest.mark.parametrize("field", SECRET_FIELDS)
def test_a_secret_with_markup_is_refused_from_any_source(field, secret):
    given = SECRET_FIELDS[field]
    assert not engine.works(configuration(clickhouse(**given("x"))), secret)
    refusal = errors(clickhouse(**given(secret)))
    assert f"{field}: holds" in refusal
    assert secret not in refusal
    reference = blueprint(clickhouse(**given({"secretRef": {"name": "s", "key": "k"}})))
    checks = [need.check for need in reference.needs if getattr(need, "path", "") == field]
    for resource in blueprint(clickhouse(**given({"env": "V"}))).stages[0].resources:
        checks += [one.decode for one in resource.data.values() if hasattr(one, "decode")]
    assert len(checks) == 2
    for check in checks:
        with pytest.raises(ValueError, match="holds"):
            check(secret)


def test_a_secret_setting_takes_the_escapes_that_its_refusal_names():
    secret = "a&amp;b&lt;c]]&gt;d>'\"$(é)"
    document = clickhouse(secretSettings={"macros/m": secret})
    with engine.started(configuration(document), secret) as ask:
        assert ask("SELECT getMacro('m')") == "a&b<c]]>d>'\"$(é)"
    assert "Choose a password" in errors(clickhouse(password=secret))


@pytest.mark.parametrize(
    ("version", "fixed"),
    [
        *((one, "25.8.17") for one in ("25.8.10", "25.8.12.129", "25.8.16.34-alpine")),
        *((one, "25.11.10") for one in ("25.10", "25.10.2.65", "25.11.9")),
        ("25.12.3.21", "25.12.4"),
        *((one, "") for one in ("25.8", "25.8.9", "25.8.17.32", "25.11", "25.12.4", "latest")),
    ],
)
def test_releases_in_which_on_cluster_hangs(version, fixed):
    found = moorage.validate(clickhouse(version=version, cluster={"isEnabled": True}))
    assert [one.fix for one in found] == ([f"It is fixed in {fixed}"] if fixed else [])
    assert notices(clickhouse(version=version)) == ""
