"""What a person sees on a terminal of 80 columns, and that a pipe gets none of it."""

import contextlib
import io
import re
import subprocess
import threading
from collections import Counter

import pytest
import typer
from hypothesis import given, settings
from hypothesis import strategies as st

import moorage
from moorage.base import tools
from moorage.base.notices import Notice, Position
from moorage.cli import app, folding, help_page, terminal
from moorage.cli.progress import ProgressDisplay
from moorage.cli.views import operation_view, plan_view
from moorage.results import Event, FieldChange
from moorage.sandbox import lifecycle
from tests.support.cli import cli
from tests.support.terminal import COLUMNS, on_terminal
from tests.support.upstream import EXAMPLES, require_charts

CLICKHOUSE = EXAMPLES / "clickhouse.yaml"


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture
def screen(monkeypatch):
    for name, value in (("COLUMNS", str(COLUMNS)), ("TERM", "xterm"), ("NO_COLOR", "1")):
        monkeypatch.setenv(name, value)
    return Terminal()


def typed(screen, *arguments):
    with contextlib.redirect_stdout(screen), contextlib.redirect_stderr(io.StringIO()):
        app.run(list(map(str, arguments)))
    return screen.getvalue()


def too_wide(lines):
    """A file's path may be wider, on a line of its own."""
    return [line for line in lines if len(line) > COLUMNS and not re.fullmatch(r" */\S+", line)]


def as_the_shell_reads(command):
    return subprocess.check_output(["sh", "-c", f"printf '<%s>' {command.strip()}"], text=True)


def test_a_deploy_and_a_refusal_fit_and_their_commands_can_be_pasted(cluster, monkeypatch):
    monkeypatch.setenv("MOORAGE_SANDBOX", str(cluster.folder))
    applied = on_terminal("apply", "--sandbox", "--yes", CLICKHOUSE)
    refused = on_terminal("plan", "--sandbox", CLICKHOUSE, "--set", "version=24.8")
    assert (applied.code, refused.code, too_wide(applied.lines + refused.lines)) == (0, 3, [])
    assert "      spec.templates.podTemplates[clickhouse-pod].spec.containers[clickhouse]" in (
        refused.lines
    )
    piped = cli("outputs", "--sandbox", CLICKHOUSE).out
    for key in ("password_command", "connect_command"):
        folded = re.search(rf"{key}:\n((.*\\\n)+.*)", "\n".join(applied.lines))[1]
        whole = re.search(f"{key}: (.*)", piped)[1]
        assert as_the_shell_reads(folded) == as_the_shell_reads(whole)
    bare = on_terminal("outputs", "--sandbox", CLICKHOUSE, "--key", key)
    assert bare.lines[-1] == whole


@settings(max_examples=20)
@given(st.lists(st.sampled_from(["-n", "a" * 30, "'x  y'", '"p \\" q"', "k='{a b}'", "e\\ f"])))
def test_a_folded_command_means_the_same(words):
    command = " ".join(["  kubectl get", *words])
    lines = folding.fold(command, 50)
    assert max(map(len, lines)) <= 50
    assert as_the_shell_reads("\n".join(lines)) == as_the_shell_reads(command)


def test_a_command_within_a_message_stays_one(screen):
    command = f"kubectl delete pvc -n data {' '.join(f'volume-{n}' for n in range(12))}"
    shown = terminal.shown(terminal.wrapped(f"Delete them:\n  {command}"), screen)
    assert too_wide(shown.splitlines()) == []
    assert as_the_shell_reads(shown.partition("\n")[2]) == as_the_shell_reads(command)
    for inline in (command, "moorage sandbox down"):
        shown = terminal.shown(terminal.wrapped(f"{'word ' * 13}run `{inline}` now"), screen)
        assert too_wide(shown.splitlines()) == []
        assert as_the_shell_reads(shown.split("`")[1]) == as_the_shell_reads(inline)


def test_an_address_is_never_cut(screen):
    url = f"https://example.com/{'a.b/' * 30}"
    assert url in terminal.shown(terminal.wrapped(f"cannot reach {url} now"), screen)


def test_a_pipe_gets_whole_lines_though_errors_go_to_a_terminal(screen):
    with contextlib.redirect_stderr(screen), contextlib.redirect_stdout(io.StringIO()) as pipe:
        terminal.write([terminal.wrapped("word " * 30)])
    assert pipe.getvalue() == "word " * 30 + "\n"


def test_a_table_that_is_too_wide_gives_each_cell_a_line(screen):
    rows = [("NAME", "STATE", "NOTE"), ("n" * 50, "s" * 40, "")]
    terminal.write(terminal.table(rows), screen)
    assert screen.getvalue().splitlines() == ["NAME", "n" * 50, f"  state: {'s' * 40}"]


def compared(tmp_path, old, new):
    file = tmp_path / "old.yaml"
    file.write_text(CLICKHOUSE.read_text() + f"  {old}\n")
    (tmp_path / "new.yaml").write_text(CLICKHOUSE.read_text() + f"  {new}\n")
    return cli("plan", tmp_path / "new.yaml", "--against", file).text


@pytest.mark.parametrize(
    ("old", "new", "start"),
    [
        (
            "files: {config.d/storage.yaml: 'storage_configuration: ['}",
            "files: {}",
            "config.d/storage.yaml",
        ),
        ("clusterName: one", "clusterName: two", "ClickHouseInstallation one"),
    ],
)
def test_a_refusal_keeps_the_case_of_a_name(tmp_path, old, new, start):
    assert f"\n  {start} " in compared(tmp_path, old, new)


@pytest.mark.parametrize(
    ("before", "after", "shown"),
    [
        ("8443", 8443, '"8443" -> 8443'),
        (True, "true", 'true -> "true"'),
        ("(hidden)", "(hidden)", "a hidden value changes"),
        ("a\nkey: (hidden)\n", "a\nkey: (hidden)\n", "a hidden value changes"),
        ("a\nb", "a\nb\n", "only its line endings change"),
    ],
)
def test_a_diff_says_what_differs(before, after, shown):
    *_, last = plan_view._field(FieldChange("port", before, after), "")
    assert last.endswith(shown)


def test_the_history_shows_where_long_values_differ():
    change = FieldChange("text", "a" * 90 + "old", "a" * 90 + "new")
    assert re.fullmatch(r'\.\.\.a+old" -> \.\.\.a+new"', operation_view._old_and_new(change))


def test_temporals_aliases_show_once_on_a_terminal(cluster, screen, monkeypatch):
    monkeypatch.setenv("MOORAGE_SANDBOX", str(cluster.folder))
    arguments = ("--sandbox", EXAMPLES / "temporal.yaml")
    require_charts("temporal-1.6.0")
    shown = typed(screen, "apply", "--yes", *arguments).partition(": applied\n")[2]
    (every,) = cli("outputs", *arguments, "-o", "json").json()["installations"]
    unwrapped = re.sub(r"\n {4,}", " ", shown)
    values = Counter(re.findall(r"^  \w+:\s+(.*)", unwrapped, re.MULTILINE))
    alike_by_chance = every["outputs"]["ui_admits"]
    assert values == Counter([*set(every["outputs"].values()), alike_by_chance])
    for text in (typed(Terminal(), "outputs", *arguments), cli("apply", *arguments).out):
        assert [key for key in every["outputs"] if f"  {key}:" not in text] == []


def test_help_lists_each_command_under_one_task():
    commands = typer.main.get_command(app.build()).commands
    listed = cli("--help").out.partition("Write a manifest:")[2]
    assert sorted(re.findall(r"^  (\w+) ", listed, re.MULTILINE)) == sorted(commands)
    assert re.findall(r"^(\w.*):$", listed, re.MULTILINE) == list(help_page.TASKS)[1:]


def test_no_help_page_cuts_a_flag_in_two_or_shows_a_python_type():
    for name, command in typer.main.get_command(app.build()).commands.items():
        for inner in ([], *([one] for one in getattr(command, "commands", ()) if one != "kubectl")):
            page = cli(name, *inner, "--help").expect(0).out
            assert re.findall(r"--[-\w]*-$", page, re.MULTILINE) == []
            assert re.findall(r"<(?:list|str)\b.*", page) == []


def download(progress):
    progress(Event(None, "etcd", "working", "installing"))
    reporter = tools._reporter(
        22 * 10**6, lambda amount: progress(Event(None, "etcd", "working", amount, True))
    )
    for megabytes in (3, 4):
        reporter.on_download_progress(reporter.on_download_start(0), megabytes * 10**6, None)


def test_only_a_terminal_shows_how_far_a_download_is(screen):
    pipe = io.StringIO()
    for stream in (screen, pipe):
        with contextlib.redirect_stderr(stream), ProgressDisplay() as progress:
            download(progress)
            if progress._live:
                progress._live.refresh()
    assert "etcd: downloading from conda-forge, 7 of 22 MB" in screen.getvalue()
    assert pipe.getvalue() == "etcd: installing\n"


def test_a_terminal_shows_that_a_plan_is_being_made_and_keeps_no_line_of_it(cluster, monkeypatch):
    monkeypatch.setenv("MOORAGE_SANDBOX", str(cluster.folder))
    events = []
    moorage.plan(CLICKHOUSE, moorage.Target(sandbox=True), progress=events.append)
    assert [(one.subject, one.state) for one in events] == [("plan", "working"), ("plan", "done")]
    shown = on_terminal("plan", "--sandbox", CLICKHOUSE)
    assert shown.code == 0
    assert [line for line in shown.lines if "plan: " in line] == []


def test_the_sandboxs_programs_are_fetched_side_by_side(monkeypatch):
    together = threading.Barrier(3, timeout=10)
    monkeypatch.setattr(tools, "locate", lambda *arguments: together.wait())
    assert sorted(lifecycle._locate_programs(print).values()) == [0, 1, 2]


def test_a_note_on_every_manifest_of_a_fleet_does_not_bury_the_warnings(capsys):
    places = [Position("fleet.yaml", line, 1) for line in range(1, 201)]
    notes = [Notice("note", "the same words", "kind", position=place) for place in places]
    warnings = [Notice("warning", "mend this", "spec.x", position=place) for place in places[:6]]
    terminal.show_notices([*notes, Notice("note", "other words", "kind"), *warnings])
    assert capsys.readouterr().err.splitlines() == [
        *(f"note: fleet.yaml:{line}:1: kind: the same words" for line in (1, 2, 3)),
        "note: and 197 more like these",
        "note: kind: other words",
        *(f"warning: fleet.yaml:{line}:1: spec.x: mend this" for line in range(1, 7)),
    ]


def test_many_errors_with_one_fix_at_one_place_are_cut_short(capsys):
    terminal.show_notices(Notice("error", f"pod {n}", "spec.pods", "Mend it") for n in range(9))
    assert capsys.readouterr().err.splitlines() == [
        *(f"error: spec.pods: pod {n}. Mend it" for n in range(3)),
        "error: and 6 more like these",
    ]
