"""Starts ClickHouse's real engine, as the library chdb, on the XML that the operator writes."""

import contextlib
import tempfile
from pathlib import Path

import chdb
import pytest

from moorage.base.objects import dig

# The library has other defaults for these than a server.
_AS_ON_A_SERVER = {
    "background_pool_size": "16",
    "background_merges_mutations_concurrency_ratio": "2",
    "merge_tree/number_of_free_entries_in_pool_to_lower_max_size_of_merge": "8",
    "merge_tree/number_of_free_entries_in_pool_to_execute_mutation": "20",
    "merge_tree/number_of_free_entries_in_pool_to_execute_optimize_entire_partition": "25",
    "custom_settings_prefixes": "SQL_",
}
_STOCK_PROFILES = {"default/log_queries": "1", "readonly/readonly": "1"}


def _elements(flat):
    """As the operator does: sorted, '/' nests, a list repeats, a Secret is a variable."""
    sections, text = {}, ""
    for key, value in sorted(flat.items()):
        name, _, rest = key.partition("/")
        if rest:
            sections.setdefault(name, {})[rest] = value
        elif isinstance(value, dict):
            text += f'<{name} from_env="SECRET"></{name}>'
        else:
            items = value if isinstance(value, list) else [value]
            text += "".join(f"<{name}>{item}</{name}>" for item in items)
    return text + "".join(f"<{name}>{_elements(one)}</{name}>" for name, one in sections.items())


@contextlib.contextmanager
def started(configuration, secret="a-secret"):
    """Gives a function from a query to its answer. Every Secret holds `secret`."""

    def section(name):
        return {
            f"{name}/{key}": value for key, value in dig(configuration, name, default={}).items()
        }

    stock = {f"profiles/{key}": value for key, value in _STOCK_PROFILES.items()}
    users = {"users/default/password": ""} | stock | section("profiles") | section("users")
    users |= section("quotas")
    # The library logs in as `default` with no password, so the real one goes to a twin.
    users["users/twin/password"] = users["users/default/password"]
    users |= {"users/default/password": "", "users/default/access_management": "1"}
    with tempfile.TemporaryDirectory() as name, pytest.MonkeyPatch.context() as patch:
        patch.setenv("SECRET", secret)
        folder = Path(name)
        settings = _AS_ON_A_SERVER | configuration.get("settings", {})
        settings = {key: value for key, value in settings.items() if key != "logger/level"}
        settings["users_config"] = str(folder / "users.xml")
        for file, flat in (("users.xml", users), ("config.xml", settings)):
            (folder / file).write_text(f"<clickhouse>{_elements(flat)}</clickhouse>")
        for file, text in configuration.get("files", {}).items():
            (folder / file).parent.mkdir(exist_ok=True)
            (folder / file).write_text(text)
        connection = chdb.connect(f"{folder}/data?config-file={folder}/config.xml")
        try:
            yield (
                lambda query: connection.query(query, "TSVRaw").bytes().decode().removesuffix("\n")
            )
        finally:
            connection.close()


def works(configuration, secret="a-secret"):
    """Whether it starts, and can then make a table."""
    try:
        with started(configuration, secret) as ask:
            ask("CREATE TABLE t (a Int8) ENGINE MergeTree ORDER BY a")
    except (RuntimeError, ValueError):  # the second is for XML that does not parse
        return False
    return True
