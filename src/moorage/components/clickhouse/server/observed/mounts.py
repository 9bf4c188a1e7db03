"""What the main container of a host sees: its volumes, and the settings that it reads."""

from __future__ import annotations

import contextlib
import posixpath
import re
from collections.abc import Callable
from pathlib import PurePosixPath
from typing import Any

from moorage.base.objects import Json, compact, dig, map_leaves, named
from moorage.blueprint import Crd
from moorage.components.clickhouse.crds import KEEPER
from moorage.components.clickhouse.server.observed import Observed
from moorage.components.clickhouse.server.observed.hosts import DATA_FOLDERS, Host, main_container
from moorage.components.clickhouse.server.settings.files import as_read

_ARGUMENT = re.compile(r"(?<!\S)--([\w.]+)[= ](?!-)(\S+)")


def _listed(block: Json | None, key: str, kind: type) -> list[Any]:
    """The CRDs check no pod, so a patch may have put anything there."""
    items = dig(block, key)
    return [item for item in items if isinstance(item, kind)] if isinstance(items, list) else []


def usual_folder(crd: Crd) -> str:
    return DATA_FOLDERS[crd == KEEPER]


def variable(host: Host, crd: Crd, name: str) -> str:
    entry = named(_listed(main_container(host.pod_template, crd), "env", dict), name)
    return str(dig(entry, "value") or dig(entry, "valueFrom") or "")


def settings_read(host: Host, crd: Crd) -> Json:
    """From the operator, the settings, the files and the command line."""
    container = main_container(host.pod_template, crd)
    nodes = [node.get("host", "") for node in host.zookeeper.get("nodes") or ()]
    base = compact({"zookeeper/root": host.zookeeper.get("root"), "zookeeper/node/host": nodes})
    read = as_read(base, host.settings, host.files)
    for key, value in read.items():
        if name := dig(value, "from_env"):
            read[key] = variable(host, crd, name) or f"${name}"
    words = (*_listed(container, "command", str), *_listed(container, "args", str))
    given = _ARGUMENT.findall(" ".join(words))
    return read | {key.replace(".", "/"): value for key, value in given}


def data_folder(host: Host, crd: Crd) -> str:
    return posixpath.join(usual_folder(crd), str(settings_read(host, crd).get("path", "")))


def as_made(host: Host, crd: Crd, claim_of: Callable[[str], str]) -> tuple[Json, Json]:
    """The pod's spec and its main container, with what the operator adds for claim templates.

    It leaves its mount out if the container has one of that volume, or one at that folder.
    Both provisioners lead to a claim of the same name.
    """
    container = main_container(host.pod_template, crd)
    mounts = list(container.get("volumeMounts") or ())
    name, folder = host.references.get("dataVolumeClaimTemplate"), usual_folder(crd)
    name = name or host.references.get("volumeClaimTemplate")
    if name and not any(
        mount["name"] == name or mount.get("mountPath") == folder for mount in mounts
    ):
        mounts.insert(0, {"name": name, "mountPath": folder})
    made = [
        {"name": template, "persistentVolumeClaim": {"claimName": claim_of(template)}}
        for template in host.claims
    ]
    own = _listed(dig(host.pod_template, "spec"), "volumes", dict)
    return {"volumes": [*own, *made]}, container | {"volumeMounts": mounts}


def volume_at(host: Host, crd: Crd, folder: str) -> Json | None:
    pod, container = as_made(host, crd, host.claim_name)
    mounts = {PurePosixPath(one.get("mountPath", "")): one for one in container["volumeMounts"]}
    path = PurePosixPath(posixpath.normpath(folder))
    mount = next((mounts[one] for one in (path, *path.parents) if one in mounts), None)
    return mount and named(pod["volumes"], mount["name"])


def with_data_mount(body: Json) -> Json:
    """A patch that mounts the data volume a second time would cost it the operator's mount."""
    with contextlib.suppress(AttributeError, KeyError, TypeError, ValueError):  # for later checks
        one = Observed(map_leaves(body, lambda leaf: leaf))
        for host in one.hosts:
            mounts = main_container(host.pod_template, one.crd).get("volumeMounts")
            if (
                mounts
                and (claim := host.data_claim)
                and named(mounts, claim["name"])
                and not volume_at(host, one.crd, usual_folder(one.crd))
                and not volume_at(host, one.crd, data_folder(host, one.crd))
            ):
                mounts.append({"name": claim["name"], "mountPath": usual_folder(one.crd)})
        return one.obj
    return body
