"""A Job that runs files from a kind's `programs/`."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from functools import cache
from importlib.resources import files
from types import ModuleType

from moorage.base.objects import Json, compact
from moorage.blueprint import KubeObject
from moorage.components.shared import common, pods, programs

_SOURCED = re.compile(r'^\. "\$\{0%/\*\}/(.+)"\n', re.MULTILINE)
_COMMENT = re.compile(r"^ *#.*\n", re.MULTILINE)


@cache
def _text(package: ModuleType, name: str) -> str:
    own = files(package) / name
    return (own if own.is_file() else files(programs) / name).read_text(encoding="utf-8")


def texts(package: ModuleType, *names: str) -> dict[str, str]:
    """For a ConfigMap. Each is from this package, or else one of the shared programs."""
    return {name: _text(package, name) for name in names}


def command(package: ModuleType, name: str, *arguments: str) -> list[str]:
    """Holds the whole program, for a Job that has no ConfigMap to mount."""
    if name.endswith(".py"):
        return ["python3", "-c", _text(package, name), *arguments]
    return ["sh", "-c", _in_one_piece(package, name), name.removesuffix(".sh"), *arguments]


def _in_one_piece(package: ModuleType, name: str) -> str:
    """With the files that it sources. Without comments, so that a new one changes no Job."""
    code = _COMMENT.sub("", _text(package, name))
    return _SOURCED.sub(lambda line: _in_one_piece(package, line[1]), code)


def pod(
    manifest: common.AnyManifest,
    settings: pods.Pods,
    containers: Sequence[Json],
    *,
    user: int,
    group: int | None = None,
    labels: Mapping[str, str],
    fields: Json,
    is_restarted: bool = False,
) -> Json:
    """The containers run one after another. Unless it is restarted, the last line that a failed
    one printed is the cause that moorage shows."""
    spec: Json = {"restartPolicy": "OnFailure", "automountServiceAccountToken": False}
    if not is_restarted:
        spec |= {"restartPolicy": "Never", "enableServiceLinks": False}
        last_words = {"terminationMessagePolicy": "FallbackToLogsOnError"}
        containers = [container | last_words for container in containers]
    *first, last = containers
    spec |= compact({"initContainers": first}) | {"containers": [last]} | fields
    template = {"metadata": {"labels": labels}, "spec": spec}
    return pods.applied_to(template, manifest, settings, user, group)


def job(manifest: common.AnyManifest, name: str, template: Json, **spec: object) -> KubeObject:
    meta = common.metadata(manifest, name)
    return common.kube_object("batch/v1", "Job", meta, spec=spec | {"template": template})
