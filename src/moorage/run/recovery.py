"""The recovery bundle: live objects that hold a system's identity and keys, encrypted with age."""

from __future__ import annotations

import subprocess
from pathlib import Path

from moorage.base import tools
from moorage.base.objects import Json, compact
from moorage.charts.documents import dump_yaml
from moorage.errors import MoorageError
from moorage.results import Progress

_KEPT_METADATA = ("name", "namespace", "labels", "annotations", "finalizers")


def write(objects: list[Json], file: Path, recipients: list[str], progress: Progress) -> None:
    """The clear text goes through a pipe only. A file that exists is never replaced."""
    flags = [word for recipient in recipients for word in ("--recipient", recipient)]
    command = [tools.locate("age", tools.AGE, progress), "--encrypt", *flags]
    text = dump_yaml(list(map(_for_another_cluster, objects)))
    done = subprocess.run(command, input=text.encode(), capture_output=True)
    if done.returncode:
        cause = done.stderr.decode().partition("\n")[0].removeprefix("age: error: ")
        raise MoorageError(f"--encrypt-to takes a public key of age or SSH: {cause}")
    try:
        with file.open("xb") as stream:
            stream.write(done.stdout)
    except FileExistsError:
        raise MoorageError(f"{file} exists, and may be the only copy. Name a new file") from None


def _for_another_cluster(obj: Json) -> Json:
    """An owner that the new cluster does not know would have it deleted at once."""
    metadata = compact({key: obj["metadata"].get(key) for key in _KEPT_METADATA})
    return {key: value for key, value in obj.items() if key != "status"} | {"metadata": metadata}
