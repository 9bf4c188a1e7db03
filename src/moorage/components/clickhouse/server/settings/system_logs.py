"""The system's log tables, which share the data volume and grow with time alone."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Sequence
from functools import partial

from moorage.base.notices import note
from moorage.base.objects import Json, compact, matching
from moorage.base.units import version_numbers
from moorage.blueprint import Finding, Scene
from moorage.blueprint.data import Retention
from moorage.components.clickhouse.crds import INSTALLATION
from moorage.components.clickhouse.server.observed import Observed, pair
from moorage.components.clickhouse.server.observed.mounts import settings_read
from moorage.components.clickhouse.server.settings.files import YAML, as_written
from moorage.components.clickhouse.server.spec import ClickHouseSpec
from moorage.components.clickhouse.server.spec.values import Settings
from moorage.components.shared.version_line import is_older

DEFAULT_DAYS = 30  # as the operator has it for the three logs that it bounds
_TEXT_LOG_SINCE = (24, 8)  # older images have it off
_DAYS_IN = {"second": 1 / 86400, "minute": 1 / 1440, "hour": 1 / 24, "day": 1, "week": 7}
_DAYS_IN |= {"month": 30, "quarter": 91, "year": 365}
_UNIT = f"(?P<unit>{'|'.join(_DAYS_IN)})"
_INTERVALS = (rf"interval\W+(?P<count>\d+)\W+{_UNIT}", rf"tointerval{_UNIT}\W+(?P<count>\d+)")
_BY_DAY = ("PARTITION BY event_date ORDER BY event_time", "event_date")

# The operator, or the image, gives these a whole engine, beside which a server refuses a `ttl`.
# Each has that engine's keys, and the column that dates a row.
WITH_ENGINE = {
    "query_log": _BY_DAY,
    "part_log": _BY_DAY,
    "trace_log": _BY_DAY,
    "opentelemetry_span_log": (
        "PARTITION BY toYYYYMM(finish_date) ORDER BY (finish_date, finish_time_us)",
        "finish_date",
    ),
}
ENGINE_PARTS = ("ttl", "partition_by", "order_by", "storage_policy", "settings")

# Naming a log turns it on, so these are only those that the image has on. It keeps
# asynchronous_insert_log for three days by itself.
WITH_TTL = (
    "asynchronous_metric_log",
    "backup_log",
    "blob_storage_log",
    "crash_log",
    "error_log",
    "latency_log",
    "metric_log",
    "processors_profile_log",
    "query_metric_log",
    "query_views_log",
    "s3queue_log",
    "text_log",
)


def retention(spec: ClickHouseSpec) -> Settings:
    """The settings for `logging.retentionDays`. A log that the user defines is left alone."""
    # An export gives running servers the default too, and a restart erases those with no volume.
    default = DEFAULT_DAYS if spec.container.persistence_enabled else None
    days = default if spec.logging.retention_days is None else spec.logging.retention_days
    return _settings(spec, days) if days else {}


def _settings(spec: ClickHouseSpec, days: int) -> Settings:
    lifetime = f"INTERVAL {days} DAY DELETE"
    settings = {f"{log}/ttl": f"event_date + {lifetime}" for log in WITH_TTL}
    for log, (keys, date) in WITH_ENGINE.items():
        settings[f"{log}/engine"] = f"ENGINE = MergeTree {keys} TTL {date} + {lifetime}"
    given = (*spec.settings, *spec.secret_settings)
    left_alone = {key.removesuffix("/engine").removesuffix("/ttl") for key in given}
    in_xml = {name: text for name, text in spec.files.items() if not name.endswith(YAML)}
    left_alone |= {key.partition("/")[0] for key in as_written(in_xml)}
    if is_older(version_numbers(spec.version), _TEXT_LOG_SINCE) and not any(
        key.startswith("text_log/") for key in given
    ):
        left_alone.add("text_log")
    return {
        key: value for key, value in settings.items() if key.partition("/")[0] not in left_alone
    }


def lifetimes(spec: ClickHouseSpec, objects: Sequence[Json]) -> Iterator[Retention]:
    """For how long the installation among these objects keeps the rows of its logs."""
    governed = _settings(spec, DEFAULT_DAYS)
    for one in map(Observed, matching(objects, [INSTALLATION.query()])):
        if not one.has_volumes:
            continue  # any restart erases them
        settings = settings_read(one.hosts[0], one.crd) if one.hosts else {}
        found = {key: _days(text) for key, text in settings.items() if _is_lifetime(key, text)}
        days = math.ceil(max((found[key] for key in found.keys() & governed.keys()), default=0))
        kept = partial(Retention, written=str(days), field="spec.logging.retentionDays")
        yield kept(what="the system logs", amount=days or math.inf)
        if not retention(spec):
            what = f"query_log, part_log and trace_log, which is {DEFAULT_DAYS} days at 0,"
            yield kept(what=what, amount=days or DEFAULT_DAYS)
        for key in sorted(found.keys() - governed.keys()):
            yield Retention(
                what=key.partition("/")[0],
                amount=found[key],
                written=str(settings[key]),
                field=f"spec.settings.{key}",
            )


def _is_lifetime(key: str, text: object) -> bool:
    has_clause = key.endswith("_log/engine") and re.search(r"\bttl\b", str(text).lower())
    return bool(has_clause or (key.endswith("_log/ttl") and text))


def _days(text: object) -> float:
    """0 for a lifetime that names no interval, since it may be any length."""
    found = (one for pattern in _INTERVALS for one in re.finditer(pattern, str(text).lower()))
    return max((int(one["count"]) * _DAYS_IN[one["unit"]] for one in found), default=0)


def without_new_default(spec: ClickHouseSpec, body: Json, live: Json | None) -> Json:
    """Servers that run without the default go on so, since it would restart them unasked."""
    if live is None or not _lacks_default(spec, Observed(live)):
        return body
    default, settings = retention(spec), Observed(body).section("settings")
    kept = {key: value for key, value in settings.items() if key not in default}
    configuration = compact(body["spec"]["configuration"] | {"settings": kept})
    return body | {"spec": body["spec"] | {"configuration": configuration}}


def unbounded_logs(spec: ClickHouseSpec, scene: Scene) -> Iterator[Finding]:
    before, after = pair(scene, INSTALLATION)
    if before and after and _lacks_default(spec, after):
        yield note(
            "spec.logging.retentionDays",
            "is not set, so most of these servers' system logs grow until the disk is full",
            f"Set it, such as to {DEFAULT_DAYS}. That restarts the servers",
        )


def _lacks_default(spec: ClickHouseSpec, one: Observed) -> bool:
    default = {} if spec.logging.retention_days else retention(spec)
    return bool(default) and default.keys().isdisjoint(one.section("settings"))
