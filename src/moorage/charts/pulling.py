"""Downloads a chart, verifies it, and unpacks it safely."""

from __future__ import annotations

import hashlib
import shutil
import tarfile
from pathlib import Path, PurePosixPath
from urllib.parse import urljoin

import requests

from moorage.blueprint import Chart
from moorage.charts.documents import read_yaml
from moorage.charts.helm import Helm
from moorage.errors import MoorageError
from moorage.objects import dig

MAX_BYTES = 100 * 1024 * 1024
MAX_FILES = 20_000


def pull(helm: Helm, chart: Chart, folder: Path) -> Path:
    """The downloaded archive, which matches its repository's digest."""
    if chart.repository.startswith("oci://"):
        # A registry addresses content by digest, and Helm checks each layer against it.
        reference = f"{chart.repository.rstrip('/')}/{chart.name}"
        helm.run(["pull", reference, "--version", chart.version, "--destination", str(folder)])
        return next(folder.glob("*.tgz"))
    base = chart.repository.rstrip("/") + "/"
    index = read_yaml(_download(f"{base}index.yaml"), f"the index of {base}")
    entries = dig(index, 0, "entries", chart.name, default=[])
    entry = next((item for item in entries if str(item.get("version")) == chart.version), None)
    if not dig(entry, "urls", 0):
        raise MoorageError(f"{base} does not list that version")
    content = _download(urljoin(base, dig(entry, "urls", 0)))
    expected = str(dig(entry, "digest", default="")).removeprefix("sha256:")
    if hashlib.sha256(content).hexdigest() != expected:
        raise MoorageError(f"the download does not match the digest that {base} lists for it")
    archive = folder / f"{chart}.tgz"
    archive.write_bytes(content)
    return archive


def _download(url: str) -> bytes:
    content = bytearray()
    try:
        with requests.get(url, stream=True, timeout=(10, 60)) as response:
            if not response.ok:
                raise MoorageError(f"{url} answered {response.status_code} {response.reason}")
            for chunk in response.iter_content(1 << 16):
                content += chunk
                if len(content) > MAX_BYTES:
                    raise MoorageError(f"{url} is larger than {MAX_BYTES >> 20} MiB")
    except requests.RequestException as problem:
        raise MoorageError(f"{url} cannot be reached ({type(problem).__name__})") from None
    return bytes(content)


def unpack(archive: Path, folder: Path) -> Path:
    """The chart's folder. Only plain files come out, and only beneath `folder`."""
    size = 0
    try:
        with tarfile.open(archive) as tar:
            for count, member in enumerate(tar):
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
    except (tarfile.TarError, EOFError, OSError) as problem:
        cause = str(problem).splitlines()[0].rstrip(":")
        raise MoorageError(
            f"{archive} cannot be unpacked ({cause}). Delete it and pull again"
        ) from None
    roots = [file.parent for file in folder.glob("*/Chart.yaml")]
    if len(roots) != 1:
        raise MoorageError(f"{archive} is not a chart archive")
    return roots[0]
