"""Secret keys that pods read as files."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from moorage.objects import Json, compact


@dataclass(frozen=True)
class Mount:
    name: str
    secret: str
    files: Mapping[str, str]
    """The Secret's key, by file name. Its other keys stay out of the pod."""

    @property
    def folder(self) -> str:
        return f"/etc/temporal/tls/{self.name}"

    def path(self, file: str) -> str:
        return f"{self.folder}/{file}"


def volumes(mounts: Sequence[Mount]) -> list[Json]:
    return [
        {
            "name": mount.name,
            "secret": {
                "secretName": mount.secret,
                "items": [{"key": key, "path": file} for file, key in mount.files.items()],
            },
        }
        for mount in mounts
    ]


def volume_mounts(mounts: Sequence[Mount]) -> list[Json]:
    return [{"name": mount.name, "mountPath": mount.folder, "readOnly": True} for mount in mounts]


def chart_values(mounts: Sequence[Mount]) -> Json:
    return compact(
        {"additionalVolumes": volumes(mounts), "additionalVolumeMounts": volume_mounts(mounts)}
    )
