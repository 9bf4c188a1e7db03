"""A record as a ConfigMap, in today's format and in every earlier one."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Callable, Iterator
from dataclasses import asdict, replace
from typing import Any

from moorage import __version__
from moorage.base.objects import Json, Query, Ref, compact, dig
from moorage.blueprint import Identity
from moorage.blueprint.data import Retention
from moorage.engines.base import Cursor, CursorNotes
from moorage.engines.kube.state import attachments
from moorage.engines.kube.state.journal import JournalEntry, without_credentials
from moorage.engines.kube.state.record import (
    RECORDS,
    ObjectEntry,
    Record,
    ReleaseEntry,
    applyset_id,
    identity_labels,
    record_ref,
)
from moorage.errors import MoorageError
from moorage.manifest.stored import with_defaults_of_format_2

FORMAT = 3


class Unreadable(MoorageError):
    def __init__(self, where: Ref, cause: str = "is not a readable moorage record") -> None:
        super().__init__(
            f"{where} {cause}. Delete it and apply again: the installation's objects are "
            "recognised by their label"
        )


def encode(record: Record) -> tuple[Json, list[Json], set[Ref]]:
    """The ConfigMap, the attachments to write before it, and all those that it points to."""
    identity = record.identity
    new: list[Json] = []
    used: set[Ref] = set()

    def kept_small(value: Any) -> Any:
        value, parts = attachments.detach(identity, value)
        new.extend(parts)
        used.update(attachments.refs(identity, value) if attachments.is_pointer(value) else ())
        return value

    def entry(one: JournalEntry) -> Json:
        return vars(one) | {"manifest": kept_small(without_credentials(one.manifest))}

    content = {key: kept_small(value) for key, value in _content(record).items()}
    content["applying"] = record.applying and entry(record.applying)
    content["journal"] = list(map(entry, record.journal))
    data = {"record.json": json.dumps(content, separators=(",", ":"))}
    config_map = {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": _metadata(record),
        "data": data,
    }
    return config_map, list({Ref.of(part): part for part in new}.values()), used


def _content(record: Record) -> Json:
    return {
        "format": FORMAT,
        "identity": asdict(record.identity),
        "state": record.state,
        "objects": [_ref_json(key) | asdict(one) for key, one in sorted(record.objects.items())],
        "releases": {
            name: vars(one)
            | {
                "objects": list(map(_ref_json, one.objects)),
                "hooks": list(map(_ref_json, one.hooks)),
            }
            for name, one in record.releases.items()
        },
        "volumes": [asdict(query) for query in record.volumes],
        "remembered": record.remembered,
        "holders": [_ref_json(ref) | {"id": one} for ref, one in sorted(record.holders.items())],
        "retentions": list(map(vars, record.retentions)),
        "revisions": record.revisions,
        "needs": list(map(_ref_json, record.needs)),
        "copied_from": record.copied_from,
        "outputs": record.outputs,
        # `status` compares what runs with the applied one, so that one stays whole.
        "manifest": record.manifest
        if record.state == "applied"
        else without_credentials(record.manifest),
        "applied_by": record.applied_by,
        "applied_at": record.applied_at,
    }


def _metadata(record: Record) -> Json:
    ref = record_ref(record.identity)
    kinds = {f"{obj.kind}.{obj.group}".rstrip(".") for obj in record.objects}
    namespaces = {obj.namespace for obj in record.objects} - {"", ref.namespace}
    labels = {
        **RECORDS.labels,
        "applyset.kubernetes.io/id": applyset_id(record.identity),
        **identity_labels(record.identity),
    }
    annotations = {
        "applyset.kubernetes.io/tooling": f"moorage/v{__version__}",
        "applyset.kubernetes.io/contains-group-kinds": ",".join(sorted(kinds)),
        "applyset.kubernetes.io/additional-namespaces": ",".join(sorted(namespaces)),
    }
    return {
        "name": ref.name,
        "namespace": ref.namespace,
        "labels": labels,
        "annotations": annotations,
    }


def _ref_json(ref: Ref) -> Json:
    return compact(
        {
            "apiVersion": ref.api_version,
            "kind": ref.kind,
            "namespace": ref.namespace,
            "name": ref.name,
        }
    )


def _ref(data: Json) -> Ref:
    return Ref(data["apiVersion"], data["kind"], data["name"], data.get("namespace", ""))


def decode(config_map: Json, resolve: Callable[[Any], Any] = lambda value: value) -> Record:
    """`resolve` reads an attachment."""
    where = Ref.of(config_map)
    try:
        content = json.loads(dig(config_map, "data", "record.json", default=""))
        if content["format"] > FORMAT:
            raise MoorageError(
                f"the record {where} was written by a newer moorage. Upgrade this one"
            )
        if content["format"] == 1:
            content = _from_format_1(content)
        content = {key: resolve(value) for key, value in content.items()}
        return _record(_from_format_2(content, resolve) if content["format"] < 3 else content)
    except (ValueError, KeyError, TypeError, AttributeError):
        raise Unreadable(where) from None


def _from_format_1(content: Json) -> Json:
    """It had one manifest, which a failed apply overwrote, and did not list what it needs."""
    entry = {"number": 1, "manifest": content["manifest"], "time": content["applied_at"]}
    is_unfinished = content["state"] == "applying"
    namespace = content["identity"]["namespace"]
    secrets = sorted(set(_secrets_named(content["manifest"])))
    return content | {
        "needs": [_ref_json(Ref("v1", "Secret", name, namespace)) for name in secrets],
        "copied_from": "",
        "applying": entry if is_unfinished else None,
        "journal": [] if is_unfinished else [entry],
    }


def _from_format_2(content: Json, resolve: Callable[[Any], Any]) -> Json:
    """It did not say which data it had, and its manifests went by the defaults of their day."""

    def migrated(entry: Json) -> Json:
        with contextlib.suppress(ValueError):  # an attachment that is gone stays so
            return entry | {"manifest": with_defaults_of_format_2(resolve(entry["manifest"]))}
        return entry

    return migrated(content) | {
        "holders": [],
        "retentions": [],
        "applying": content["applying"] and migrated(content["applying"]),
        "journal": list(map(migrated, content["journal"])),
    }


def _cursor_of_format_2(stored: Json) -> Cursor:
    operation, fields = stored.get("operation", "upgrade"), stored["fields"]
    notes = CursorNotes(
        memory={key: stored[key] for key in ("fields", "soak_seconds", "from_chart")}
    )
    if operation == "restore":  # its loads left nothing out
        notes = CursorNotes(memory={"connects": fields["step"] == "start"} | fields)
        notes = notes.with_part_loaded() if fields["step"] == "load" else notes
    title, position = stored["title"], stored["position"]
    return Cursor(operation=operation, step=title, title=title, position=position, notes=notes)


def _secrets_named(node: Any) -> Iterator[str]:
    if isinstance(node, dict):
        names = [dig(node, "secretRef", "name"), *(node.get("imagePullSecrets") or ())]
        names += [value for key, value in node.items() if key.lower().endswith("secretname")]
        yield from (name for name in names if isinstance(name, str))
        node = list(node.values())
    for item in node if isinstance(node, list) else ():
        yield from _secrets_named(item)


def _entry(data: Json) -> JournalEntry:
    return replace(JournalEntry(**data), allowed=tuple(data.get("allowed", ())))


def _record(content: Any) -> Record:
    return Record(
        identity=Identity(**content["identity"]),
        state=content["state"],
        objects={
            _ref(item): ObjectEntry(item["stage"], item["keep"], item["digest"], item["release"])
            for item in content["objects"]
        },
        releases={
            name: ReleaseEntry(
                item["stage"],
                tuple(map(_ref, item["objects"])),
                tuple(map(_ref, item["hooks"])),
                item["inputs"],
                item["revision_uid"],
                item["started"],
                tuple((path, message, fix) for path, message, fix in item["dead_values"]),
            )
            for name, item in content["releases"].items()
        },
        volumes=tuple(Query(**item) for item in content["volumes"]),
        remembered=tuple(content["remembered"]),
        holders={_ref(item): item["id"] for item in content["holders"]},
        retentions=tuple(Retention(**item) for item in content["retentions"]),
        revisions=content["revisions"],
        needs=tuple(map(_ref, content["needs"])),
        copied_from=content["copied_from"],
        applying=content["applying"] and _entry(content["applying"]),
        journal=tuple(map(_entry, content["journal"])),
        cursor_of_format_2=_cursor_of_format_2(content["cursor"])
        if content.get("cursor")
        else None,
        outputs=content["outputs"],
        manifest=content["manifest"],
        applied_by=content["applied_by"],
        applied_at=content["applied_at"],
    )
