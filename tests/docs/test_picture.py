"""The picture of a run stands alone, and shows what the command prints today."""

import re
from xml.etree import ElementTree

import pytest

from tests.docs import picture
from tests.support.upstream import require_charts


def texts(svg):
    """Sorted, since objects are written side by side, and without the sandbox's port."""
    found = ElementTree.fromstring(svg).findall("{*}text")
    return sorted(re.sub(r"127\.0\.0\.1:\d+", "", one.text) for one in found)


def test_it_loads_nothing_and_names_no_folder():
    svg = picture.PICTURE.read_text()
    assert re.findall(r"url\(|@import|href|@font-face", svg) == []
    assert [text for text in texts(svg) if re.search(r"(^| )[/~]\w", text)] == []


@pytest.mark.long
def test_it_is_current():
    require_charts("altinity-clickhouse-operator-0.25.6")
    today = picture.drawn(picture.record())
    assert texts(picture.PICTURE.read_text()) == texts(today), "run `make picture`"
