"""The manual is current, and what it shows works."""

import re
import shlex
import subprocess
import sys
import textwrap

import pytest
import yaml

import moorage
from tests.docs import hazard_tables, reference_pages
from tests.support.cli import cli
from tests.support.manifests import blueprints
from tests.support.upstream import EXAMPLES, ROOT, require_charts

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]
TUTORIAL = ROOT / "docs" / "tutorial.md"  # `make live` follows it
ON_A_CLUSTER = (
    "plan",
    "apply",
    "status",
    "outputs",
    "destroy",
    "rotate",
    "list",
    "verify",
    "upgrade",
    "history",
    "rollback",
    "backup",
    "restore",
)


def blocks(page):
    found = re.findall(r"^( *)```(\w+)\n(.*?)^\1```", page.read_text(), re.MULTILINE | re.DOTALL)
    return [(language, textwrap.dedent(text)) for _, language, text in found]


def test_the_field_reference_is_what_the_models_give():
    on_disk = {file.name: file.read_text() for file in reference_pages.FOLDER.iterdir()}
    assert on_disk == reference_pages.pages(), "run `make docs`"


def test_the_hazard_tables_are_what_the_catalogues_give():
    assert hazard_tables.kinds_without_a_table() == set()
    for page, text in hazard_tables.pages().items():
        assert page.read_text() == text, "run `make docs`"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^-\w]", "", heading.lower().replace(" ", "-")) for heading in headings
            ]


def test_the_manifests_validate():
    manifests = [
        text
        for page in PAGES
        for language, text in blocks(page)
        if language == "yaml" and re.search(r"^apiVersion: moorage", text, re.MULTILINE)
    ]
    assert len(manifests) > 4
    for text in manifests:
        cli("validate", "-", stdin=text).expect(0)


class Reader:
    """Follows a page in a folder of its own, with the sandbox in place of a real cluster."""

    def __init__(self, cluster, folder):
        self.cluster, self.folder, self.shown_last = cluster, folder, ""
        (folder / "examples").symlink_to(EXAMPLES)

    def save(self, text):
        self.shown_last = text
        if name := re.match(r"# (\S+\.yaml)\n", text):
            (self.folder / name[1]).parent.mkdir(exist_ok=True)
            (self.folder / name[1]).write_text(text)

    def type(self, line):
        words = shlex.split(line, comments=True) if line.startswith(("moorage ", "mkdir ")) else []
        if words[:1] == ["mkdir"]:
            (self.folder / words[1]).mkdir()
        if words[:1] != ["moorage"]:
            return None
        words, saved_as = (words[1:-2], words[-1]) if ">" in words else (words[1:], None)
        for name in (word for word in words if word.endswith(".yaml")):
            if not (self.folder / name).exists():  # the page has just shown it
                (self.folder / name).write_text(self.shown_last)
        paths = [word for word in words if "." in word or "/" in word or word in ("base", "stack")]
        others = ("prod.yaml", "values.yaml")
        sources = [path for path in paths if (self.folder / path).exists() and path not in others]
        require_charts(*(word.replace("@", "-") for word in words if "@" in word))
        require_charts(
            *(
                item.chart
                for one in (blueprints(sources) if sources else ())
                for item in one.releases()
            )
        )
        if words[0] in ON_A_CLUSTER:
            words += [
                "--sandbox",
            ]
        if words[0] in ("apply", "destroy", "upgrade", "rollback", "restore"):
            words.append("--yes")
        outcome = cli(*words)
        if saved_as:
            (self.folder / saved_as).write_text(outcome.out)
        return outcome


RUNNABLE = [
    page
    for page in PAGES
    if page != TUTORIAL
    and any(re.search(r"^(\$ )?moorage ", text, re.MULTILINE) for _, text in blocks(page))
]


@pytest.mark.parametrize("page", RUNNABLE, ids=lambda page: page.name)
def test_the_commands_run(page, empty_cluster, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MOORAGE_SANDBOX", str(empty_cluster.folder))
    monkeypatch.setenv("GITHUB_RUNNER_TOKEN", "a-token")
    reader = Reader(empty_cluster, tmp_path)
    for language, text in blocks(page):
        if language == "yaml":
            reader.save(text)
        elif language == "sh":
            for line in text.replace(
                "make demo", "moorage apply examples/clickhouse.yaml"
            ).splitlines():
                if outcome := reader.type(line):
                    outcome.expect(0)
        elif language == "console":
            command, *shown = text.splitlines()
            printed = reader.type(command.removeprefix("$ ")).text.splitlines()
            assert [line for line in shown if line not in (*printed, "...")] == []


def test_the_python_examples_run(cluster, monkeypatch):
    monkeypatch.setenv("MOORAGE_SANDBOX", str(cluster.folder))
    program = "".join(
        text for language, text in blocks(ROOT / "docs" / "python.md") if language == "python"
    )
    assert "clickhouse-from-python.data.svc" in subprocess.check_output(
        [sys.executable, "-c", program], cwd=ROOT, text=True
    )


def test_the_readmes_manifest_is_the_demos():
    shown = next(text for language, text in blocks(ROOT / "README.md") if language == "yaml")
    assert moorage.load(yaml.safe_load(shown))[0] == moorage.load(EXAMPLES / "clickhouse.yaml")[0]


def test_each_test_that_the_guarantees_name_exists():
    def fitting(path, words):
        stem = ROOT / "tests" / path
        file = stem.with_name(f"{'check' if stem.parent.name == 'live' else 'test'}_{stem.name}.py")
        names = re.findall(r"^ *def (test_\w+)", file.read_text(), re.MULTILINE)
        return [name for name in names if words in name]

    page = (ROOT / "docs" / "guarantees.md").read_text()
    named = re.findall(r"`([^`]+)::([^`]+)`", page)
    assert named
    assert {one: fitting(*one) for one in named if len(fitting(*one)) != 1} == {}
    rows = "".join(re.findall(r"\| Test \|\n.*\n((?:\|.*\n)+)", page)).splitlines()
    assert [row for row in rows if "::" not in row] == []
