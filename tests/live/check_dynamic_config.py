"""moorage's verdicts on dynamic settings, against `temporal-server validate-dynamic-config`."""

import json
import re
import subprocess

import pytest

from moorage.base.units import version_numbers
from moorage.components.temporal.dynamic import known_settings
from tests.live.images import SERVER_VERSION, images
from tests.support.manifests import rendered
from tests.support.paths import at
from tests.temporal.dynamic_cases import FATAL, IGNORED, SOUND
from tests.temporal.samples import DYNAMIC, temporal

SERVER = version_numbers(SERVER_VERSION)[:2]
PROGRAM = images()[f"temporalio/server:{SERVER_VERSION}"].programs[0] / "temporal-server"
SAMPLES = [True, 5, 1.5, "text", "90s", {"key": 1}]


@pytest.fixture
def complaints(tmp_path):
    def ask(settings):
        file = tmp_path / "dynamic.yaml"
        file.write_text(json.dumps(settings))
        done = subprocess.run(
            [PROGRAM, "validate-dynamic-config", file], capture_output=True, text=True
        )
        assert done.stdout.startswith(str(file)), done.stderr
        return done.stdout

    return ask


@pytest.mark.parametrize(
    ("cases", "level"),
    [(FATAL, "error"), (IGNORED, "warning"), (SOUND, None)],
    ids=["fatal", "ignored", "sound"],
)
def test_the_server_agrees_with_each_case(complaints, cases, level):
    for name, value, *_ in cases:
        said = complaints({name: value if isinstance(value, list) else [{"value": value}]})
        assert min(re.findall(r"^  (error|warning):", said, re.M), default=None) == level, said


def test_the_table_has_the_type_of_each_setting(complaints):
    """But for structures, which moorage leaves to the server."""
    table = known_settings.settings(SERVER)
    typed = {name: one for name, one in table.items() if not one.form.fits(None)}
    assert len(typed) > 500
    for sample in SAMPLES:
        said = complaints({name: [{"value": sample}] for name in typed})
        refused = set(re.findall(r'validation failed: key "(.*?)"', said))
        assert refused == {name for name, one in typed.items() if not one.form.fits(sample)}


def test_the_table_has_the_constraints_of_each_setting(complaints):
    table = known_settings.settings(SERVER)
    for key, form in known_settings.constraints(SERVER).items():
        entry = {"value": 1, "constraints": {key: next(filter(form.fits, SAMPLES))}}
        said = complaints({name: [entry] for name in table})
        assert "unregistered key" not in said
        assert "  error:" not in said
        refused = set(re.findall(r"isn't valid for dynamic config key \"(.*?)\"", said))
        assert refused == {name for name, one in table.items() if key not in one.constraints}


def test_the_limits_that_have_fields_are_settings(complaints):
    limits = {
        f"{name}Limit{level}": 2**21
        for name in ("historySize", "historyCount", "blobSize")
        for level in ("Warn", "Error")
    }
    settings = at(rendered(temporal({"dynamicConfig": limits})), DYNAMIC)
    assert sum(name.startswith("limit.") for name in settings) == len(limits)
    assert complaints(settings).splitlines()[1:] == []
