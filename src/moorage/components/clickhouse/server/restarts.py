"""Which changes make the operator restart the servers."""

from __future__ import annotations

import re

from moorage.components.clickhouse.server.observed import Observed
from moorage.objects import annotations_of, dig, labels_of

_SERVER_WIDE = re.compile(r"default/(background_.*_pool_size|max_.*_for_server)")


def restarts(before: Observed, after: Observed) -> bool:
    if _read_at_start(before) != _read_at_start(after):
        return True
    # The operator copies labels and annotations to the pods, and forgets which settings came from
    # Secrets, so at every new task those seem changed.
    is_relabelled = any(read(before.obj) != read(after.obj) for read in (labels_of, annotations_of))
    has_secrets = any(isinstance(value, dict) for value in after.section("settings").values())
    is_new_task = dig(before.obj, "spec", "taskID") != dig(after.obj, "spec", "taskID")
    return is_new_task and (is_relabelled or has_secrets)


def _read_at_start(one: Observed) -> object:
    settings, profiles = one.section("settings"), one.section("profiles")
    return (
        one.pod_template,
        one.section("zookeeper"),  # whatever the operator's restart policy says of it
        {key: value for key, value in settings.items() if not key.startswith("logger/")},
        {key: value for key, value in profiles.items() if _SERVER_WIDE.fullmatch(key)},
    )
