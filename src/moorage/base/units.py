"""Kubernetes quantities, times and version numbers, as values that can be compared."""

from __future__ import annotations

import re
from datetime import datetime
from fractions import Fraction

_QUANTITY = re.compile(r"(\d{1,24}(?:\.\d{0,24})?|\.\d{1,24})([KMGTPE]i|[numkMGTPE]|[eE]-?\d\d?)?")
_DECIMAL = {"n": -9, "u": -6, "m": -3, "": 0, "k": 3, "M": 6, "G": 9, "T": 12, "P": 15, "E": 18}


def quantity(text: object) -> Fraction:
    """The value of `500m`, `1.5Gi` or `2`. Raises ValueError for anything else."""
    match = _QUANTITY.fullmatch(str(text)) if str(text).isascii() else None
    if not match:
        raise ValueError(f"{text!r} is not a quantity such as 500m, 2 or 10Gi")
    number, unit = Fraction(match[1]), match[2] or ""
    if unit.endswith("i"):
        return number * Fraction(1024) ** ("KMGTPE".index(unit[0]) + 1)
    return number * Fraction(10) ** (_DECIMAL[unit] if unit in _DECIMAL else int(unit[1:]))


def moment(text: str) -> float:
    """`2026-01-02T03:04:05Z` as seconds since 1970. Raises ValueError for anything else."""
    return datetime.fromisoformat(text).timestamp()


def version_numbers(text: str) -> tuple[int, ...]:
    """`v1.20.6-rc1` gives (1, 20, 6). A tag such as `latest` gives ()."""
    match = re.match(r"v?([0-9]+(?:\.[0-9]+)*)", text)
    return tuple(map(int, match[1].split("."))) if match else ()


def image_tag(image: str) -> str:
    """The tag of an image reference, without registry port or digest. Empty if it has none."""
    return image.partition("@")[0].rpartition("/")[2].partition(":")[2]


def split_image(image: str) -> tuple[str, str]:
    """The repository, and the tag with its digest if it has one. Without a tag that is empty."""
    name, at, digest = image.partition("@")
    tag = image_tag(name)
    return (name.removesuffix(f":{tag}"), f"{tag}{at}{digest}") if tag else (name, "")


def size_text(size: float) -> str:
    """A number of bytes, for people."""
    for unit in ("B", "KiB", "MiB", "GiB"):
        if size < 1024:
            return f"{size:.0f} {unit}"
        size /= 1024
    return f"{size:.1f} TiB"
