"""Which changes make the operator restart the servers."""

from __future__ import annotations

import re

from moorage.base.objects import Json, dig
from moorage.components.clickhouse.server.build.pods import own_marks
from moorage.components.clickhouse.server.observed import Observed
from moorage.components.clickhouse.server.settings.spelling import as_text

_SERVER_WIDE = re.compile(r"default/(background_.*_pool_size|max_.*_for_server)")
# From the operator's own restart policy.
_READ_AGAIN = re.compile(
    r"(logger|macros|remote_servers|user_directories)/.*|access_control_path|max_server_memory_.*"
    r"|(dictionaries|models|user_defined_executable_functions)_config|max_.*_to_drop"
    r"|max_concurrent_queries|display_secrets_in_show_and_select"
)
_FILE_READ_AGAIN = re.compile(r"users\.d/.*|config\.d/.*(dict.*\.xml|no_restart.*)")


def restarts(before: Observed, after: Observed) -> bool:
    old, new = _read_at_start(before), _read_at_start(after)
    if any(new.get(host, read) != read for host, read in old.items()):
        return True
    # The operator copies labels and annotations to the pods.
    is_relabelled = own_marks(before.obj) != own_marks(after.obj)
    is_new_task = dig(before.obj, "spec", "taskID") != dig(after.obj, "spec", "taskID")
    return is_new_task and (is_relabelled or restarts_at_any_task(after))


def restarts_at_any_task(one: Observed) -> bool:
    """The operator forgets which settings came from Secrets, so those always seem changed."""
    has_secrets = any(isinstance(value, dict) for value in one.section("settings").values())
    return has_secrets or str(dig(one.obj, "spec", "restart")).lower() == "rollingupdate"


def restarts_pods(live: Json, body: Json) -> bool:
    return restarts(Observed(live), Observed(body))


def _without(entries: Json, pattern: re.Pattern[str]) -> Json:
    return {key: as_text(value) for key, value in entries.items() if not pattern.fullmatch(key)}


def _read_at_start(one: Observed) -> dict[str, object]:
    """By host."""
    profiles = one.section("profiles")
    shared = (
        {key: as_text(value) for key, value in profiles.items() if _SERVER_WIDE.fullmatch(key)},
        {key: value for key, value in one.section("users").items() if isinstance(value, dict)},
    )
    return {
        host.stateful_set: (
            shared,
            host.pod_template,
            {
                name: one.storage_management(claim, "provisioner") == "Operator"
                for name, claim in host.claims.items()
            },
            host.zookeeper,  # whatever the operator's restart policy says of it
            _without(host.settings, _READ_AGAIN),
            _without(host.files, _FILE_READ_AGAIN),
        )
        for host in one.hosts
    }
