"""The model of `spec.backup`."""

from __future__ import annotations

import re
from typing import Annotated, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from moorage.components.shared.backups import schedule
from moorage.errors import MoorageError
from moorage.manifest.fields import Interval, ObjectName, Resources, Size, matches
from moorage.manifest.model import Model, all_defaults
from moorage.manifest.secret_value import SecretValue

_NO_OUTER_SLASH = BeforeValidator(lambda text: text.strip("/") if isinstance(text, str) else text)
Schedule = Annotated[str, AfterValidator(schedule.checked)]
Endpoint = Annotated[
    str,
    _NO_OUTER_SLASH,
    matches(r"https?://[-a-zA-Z0-9.]+(:[0-9]+)?", "an address such as https://s3.example.com"),
]
_PATH = r"\w[-\w.]*(/\w[-\w.]*)*"
_A_PATH = "a path of letters, digits, '_', '-' and '.', as prod/db"
Prefix = Annotated[str, _NO_OUTER_SLASH, matches(_PATH, _A_PATH)]


def checked_prefix(given: str | None) -> str | None:
    """For one that comes from a flag."""
    if given is not None and not re.fullmatch(_PATH, given.strip("/"), re.ASCII):
        raise MoorageError(f"--from takes a folder of the manifest's bucket: {_A_PATH}")
    return given and given.strip("/")


class Bucket(Model):
    endpoint: Endpoint | None = None
    """An S3 service other than Amazon's."""
    bucket: Annotated[str, matches(r"[a-z0-9][-a-z0-9._]+[a-z0-9]", "a bucket's name alone", 63)]
    """It must exist. Have it encrypt what it holds, since moorage does not."""
    prefix: Prefix | None = None
    """The folder in the bucket. Defaults to NAMESPACE/NAME."""
    region: Annotated[str, matches(r"[-\w]+", "a region such as eu-west-1")] | None = None
    """The bucket's region. Amazon's S3 needs it."""
    access_key_id: SecretValue | None = None
    """The key's id. Without a key, the pods' own identity is used."""
    secret_access_key: SecretValue | None = None
    """The key's secret."""
    ca: SecretValue | None = None
    """The PEM certificate that signed the endpoint's. Defaults to the public authorities."""

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if (self.access_key_id is None) != (self.secret_access_key is None):
            raise ValueError("needs both accessKeyId and secretAccessKey, or neither")
        if not (self.endpoint or self.region):
            raise ValueError("needs a region for Amazon's S3, or the endpoint of another service")
        if self.ca and (self.endpoint or "").startswith("http://"):
            raise ValueError("has a ca, but its endpoint is not https")
        return self


class Drill(Model):
    enabled: bool = True
    """Drill on the schedule. `moorage backup drill` works either way."""
    schedule: Schedule = "0 5 * * 0"
    """When the newest backup is restored into a throwaway process and read, as cron."""


class Scratch(Model):
    size: Size
    """The size of a volume that each Job gets for its dump or drill."""
    storage_class: ObjectName | None = None
    """The class of that volume. Defaults to the cluster's default class."""


def seconds(interval: str) -> int:
    units = {"h": 3600, "m": 60, "s": 1}
    return sum(int(count) * units[unit] for count, unit in re.findall(r"(\d+)(.)", interval))


def _at_least_a_minute(interval: str) -> str:
    if seconds(interval) < 60:
        raise ValueError("is less than a minute")
    return interval


class BackupSpec(Model):
    schedule: Schedule = "17 2 * * *"
    """When a backup is taken, as cron."""
    time_zone: Annotated[
        str, matches(r"[A-Z][-+\w]*(/[-+\w]+)*", "a zone such as Europe/Berlin")
    ] = "Etc/UTC"
    """Of both schedules."""
    keep: Annotated[int, Field(ge=1, le=1000)] = 14
    """How many backups stay, besides the full ones that they need."""
    s3: Bucket
    """Where backups go."""
    drill: Drill = all_defaults()
    """A trial restore, which proves that the newest backup can be read."""
    deadline: Annotated[Interval, AfterValidator(_at_least_a_minute)] = "6h"
    """How long a backup, a drill or a step of a restore may take."""
    scratch: Scratch | None = None
    """Room for dumps and drills. Defaults to the node's disk."""
    resources: Resources = all_defaults()
    """For the container that dumps, drills or loads. Memory defaults to 256Mi to 2Gi."""
