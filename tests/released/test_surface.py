"""Commands, flags, fields and JSON keys of the last release keep working.

surface.json was recorded from the release.
"""

import json

from tests.released import surface

RELEASED = json.loads(surface.RECORDED.read_text())


def breaks(section, today):
    return list(surface.breaks(RELEASED[section], today))


def test_commands_and_flags():
    assert breaks("commands", surface.commands()) == []


def test_manifest_fields():
    assert breaks("fields", surface.manifest_fields()) == []


def test_output_keys():
    assert breaks("outputs", surface.output_keys()) == []


def test_json_keys(tmp_path):
    assert breaks("json", surface.json_keys(tmp_path)) == []
