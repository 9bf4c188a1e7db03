"""Downloads a chart, verifies it, and unpacks it safely."""

from __future__ import annotations

import hashlib
import shutil
import tarfile
import zlib
from pathlib import Path, PurePosixPath
from urllib.parse import urljoin

from moorage.base.objects import dig
from moorage.blueprint import Chart
from moorage.charts.documents import read_yaml
from moorage.charts.downloads import download
from moorage.charts.helm import Helm
from moorage.errors import MoorageError

MAX_BYTES = 100 * 1024 * 1024
MAX_FILES = 20_000


class DigestMismatch(MoorageError):
    def __init__(self, message: str, archive: Path) -> None:
        super().__init__(message)
        self.archive = archive


def pull(helm: Helm, chart: Chart, folder: Path) -> Path:
    """The downloaded archive, which matches its repository's digest."""
    if chart.repository.startswith("oci://"):
        # A registry addresses content by digest, and Helm checks each layer against it.
        reference = f"{chart.repository.rstrip('/')}/{chart.name}"
        helm.run(["pull", reference, "--version", chart.version, "--destination", str(folder)])
        return next(folder.glob("*.tgz"))
    base = chart.repository.rstrip("/") + "/"
    index = read_yaml(download(f"{base}index.yaml", MAX_BYTES), f"the index of {base}")
    entries = dig(index, 0, "entries", chart.name, default=[])
    entry = next((item for item in entries if str(item.get("version")) == chart.version), None)
    if not dig(entry, "urls", 0):
        raise MoorageError(f"{base} does not list that version")
    url = urljoin(base, dig(entry, "urls", 0))
    content = download(url, MAX_BYTES)
    archive = folder / f"{chart}.tgz"
    archive.write_bytes(content)
    listed = str(dig(entry, "digest", default="")).removeprefix("sha256:")
    actual = hashlib.sha256(content).hexdigest()
    if actual != listed:
        raise DigestMismatch(
            f"{url} does not match the digest that {base} lists for it: its SHA-256 is {actual}, "
            f"and the list has {listed or 'none'}",
            archive,
        )
    return archive


def unpack(archive: Path, folder: Path) -> Path:
    """The chart's folder. Only plain files come out, and only beneath `folder`."""
    size = 0
    try:
        with tarfile.open(archive) as tar:
            for count, member in enumerate(tar, 1):
                path = PurePosixPath(member.name)
                size += member.size
                if size > MAX_BYTES or count > MAX_FILES:
                    raise MoorageError(f"{archive} unpacks to more than any chart should")
                if (
                    path.is_absolute()
                    or ".." in path.parts
                    or not (member.isfile() or member.isdir())
                ):
                    raise MoorageError(f"{archive} holds the unsafe entry {member.name!r}")
                if content := tar.extractfile(member):
                    (folder / path).parent.mkdir(parents=True, exist_ok=True)
                    with (folder / path).open("wb") as file:
                        shutil.copyfileobj(content, file)
            # tarfile takes a damaged header for the end, so read on to gzip's checksum.
            tar.fileobj.read(MAX_BYTES)
    except (tarfile.TarError, EOFError, OSError, zlib.error) as problem:
        cause = str(problem).splitlines()[0].rstrip(":")
        raise MoorageError(
            f"{archive} cannot be unpacked ({cause}). Delete it and pull again"
        ) from None
    roots = [file.parent for file in folder.glob("*/Chart.yaml")]
    if len(roots) != 1:
        raise MoorageError(f"{archive} is not a chart archive")
    return roots[0]
