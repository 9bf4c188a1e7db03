"""The plan as a comment, read by a CommonMark parser."""

import pytest
from markdown_it import MarkdownIt

from moorage.base.notices import note, warning
from moorage.base.objects import Ref
from moorage.blueprint import Hazard, Identity
from moorage.cli.views import markdown_view
from moorage.results import Change, FieldChange, InstallationPlan, Plan
from tests.engine.demo import written
from tests.pulls.changes import CEPH, CLICKHOUSE, ROOK
from tests.support.cli import cli
from tests.support.manifests import with_spec
from tests.support.upstream import require_charts

ODD = "```\n</details> @octocat <img src=x> ```` \r# heading"


def outside_code(text):
    """What GitHub would take for prose or HTML."""
    blocks = MarkdownIt().parse(text)
    tokens = [inner for block in blocks for inner in block.children or [block]]
    return "\n".join(one.content for one in tokens if one.type not in ("fence", "code_inline"))


def installation(number=0, objects=1, fields=1, value="new", **rest):
    def change(at):
        changed = tuple(FieldChange(f"data.k{at}-{n}", "old", value) for n in range(fields))
        return Change(Ref("v1", "ConfigMap", f"map-{at}", "ns"), "update", changed)

    last = Change(Ref("v1", "Service", "last", "ns"), "delete")
    return InstallationPlan(
        identity=Identity(kind="Demo", namespace="ns", name=f"app-{number}"),
        changes=(*map(change, range(objects)), last),
        **{"target": "a cluster"} | rest,
    )


def test_the_verdict_hazards_and_restarts_come_before_the_detail():
    newer = with_spec(CLICKHOUSE, {"cluster.shardCount": 1, "version": "25.9"})
    text = cli("plan", newer, "--against", CLICKHOUSE, "-o", "markdown").expect(3).out
    marks = ("### moorage: refused", "--allow analytics:remove-shards", "**Restarts", "<details")
    assert [text.index(mark) for mark in marks] == sorted(text.index(mark) for mark in marks)
    assert text.index("<details") < text.index("shardsCount: 2 -> 1")


def test_an_allowed_hazard_is_not_folded_away():
    newer = with_spec(CLICKHOUSE, {"cluster.shardCount": 1})
    allow = ("--allow", "analytics:remove-shards")
    text = cli("plan", newer, "--against", CLICKHOUSE, *allow, "-o", "markdown").expect(0).out
    assert "nothing moves the rows" in text.partition("<details")[0]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([with_spec(CLICKHOUSE, {"clustr": {}})], "spec.clustr"),
        (["absent.yaml"], "absent.yaml"),
        ([CLICKHOUSE], "kubeconfig"),
        ([CLICKHOUSE, "--no-such-flag"], "--no-such-flag"),
    ],
)
@pytest.mark.parametrize("form", [["-o", "markdown"], ["--output=markdown"]])
def test_a_failed_plan_writes_its_errors_there(arguments, cause, form):
    failed = cli("plan", *arguments, *form).expect(1)
    assert failed.out.startswith("### moorage: failed\n")
    assert cause in failed.out
    assert cause in failed.err


def test_text_from_a_manifest_stays_in_code():
    odd = {"refused": (Hazard("h", ODD, ODD),), "allowed": (Hazard("a", ODD),), "target": ODD}
    item = installation(value=ODD, notices=(warning("", ODD), note("", ODD)), **odd)
    for text in (markdown_view.plan(Plan((item,))), markdown_view.failure(item.notices)):
        assert "@octocat" in text
        assert "octocat" not in outside_code(text)
        assert "heading" not in outside_code(text)


MANY = range(3000)
LARGE = {
    "fields": lambda: [installation(objects=20, fields=200)],
    "objects": lambda: [installation(objects=5000)],
    "installations": lambda: [installation(number, objects=5) for number in range(400)],
    "one line": lambda: [installation(value="`" * 100_000)],
    "wide characters": lambda: [installation(fields=50, value="\N{ANCHOR}" * 3000)],
    "everything": lambda: [
        installation(
            objects=3000,
            target="`" * 100_000,
            allowed=tuple(Hazard(f"allowed-{n}", "loss " * 20) for n in MANY),
            restarts=tuple(Ref("apps/v1", "Deployment", f"pods-{n}", "ns") for n in MANY),
            notices=tuple(say("", f"word {n} " * 9) for n in MANY for say in (warning, note)),
        )
    ],
}


@pytest.mark.parametrize("case", LARGE)
def test_any_plan_fits_and_keeps_its_hazard_and_its_deletion(case):
    items = (*LARGE[case](), installation(-1, refused=(Hazard("the-worst", "all is lost"),)))
    text = markdown_view.plan(Plan(items, digest="0" * 32))
    assert len(text.encode()) < 60_000
    assert "--allow app--1:the-worst" in text
    assert "- Service last" in text.partition("Demo/app-0</code>")[2].partition("</details>")[0]
    assert case == "one line" or "`moorage plan` prints everything" in text
    assert outside_code(text).count("<details") == outside_code(text).count("</details>") > 0


def test_any_failure_fits():
    text = markdown_view.failure(warning("", f"problem {n} " * 9) for n in MANY)
    assert 50_000 < len(text) < 60_000


@pytest.mark.long
def test_rooks_next_minor_version_is_shown_whole_with_its_crds_summed_up(tmp_path):
    charts = ("rook-ceph", "rook-ceph-cluster")
    require_charts(*(f"{name}-{one}" for name in charts for one in ("v1.19.10", "v1.20.6")))
    older = written(
        tmp_path,
        with_spec(ROOK, {"operatorVersion": "v1.19.10"}),
        with_spec(CEPH, {"helmChartVersion": "v1.19.10"}),
    )
    for form in ("markdown", "text"):
        text = cli("plan", ROOK, CEPH, "--against", older, "-o", form).expect(0).out
        assert len(text) < 30_000
        assert "prints everything" not in text
        assert "openAPIV3Schema" not in text
        assert "schema: gains v1.spec.mon.floatingMon\n" in text
