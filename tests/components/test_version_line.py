"""What the version lines accept, and the steps that they give."""

import pytest

from moorage import MoorageError
from moorage.components import component as registry

TEMPORAL, ROOK, RUNNERS, ALTINITY = (
    registry.get(f"Kubernetes{kind}").versions
    for kind in ("Temporal", "RookCephOperator", "GhaRunnerScaleSetController", "AltinityOperator")
)


@pytest.mark.parametrize(
    ("line", "installed", "wanted", "steps"),
    [
        (TEMPORAL, "0.62.0", "1.6.0", ["0.67.0", "0.73.2", "1.1.1", "1.6.0"]),
        (TEMPORAL, "0.65.0", "1.0.0", ["0.73.2", "1.0.0"]),
        (TEMPORAL, "1.1.1", "1.6.0", ["1.6.0"]),
        (TEMPORAL, "1.6.0", "1.2.0", ["1.2.0"]),  # both have server 1.31
        (TEMPORAL, "1.6.0", "1.6.0", []),
        (ROOK, "v1.16.6", "v1.20.6", ["1.17.9", "1.18.11", "1.19.10", "1.20.6"]),
        (ROOK, "v1.19.4", "1.20.6", ["1.19.10", "1.20.6"]),
        (ROOK, "v1.19.5", "1.20.6", ["1.20.6"]),
        (ROOK, "v1.19.1", "1.19.4", ["1.19.4"]),
        (ROOK, "v1.20.6", "1.20.6", []),
        (RUNNERS, "0.14.2", "0.13.1", ["0.13.1"]),
        (ALTINITY, "0.25.3", "0.25.6", ["0.25.6"]),
    ],
)
def test_steps(line, installed, wanted, steps):
    assert line.steps(installed, wanted) == steps


@pytest.mark.parametrize(
    ("line", "installed", "wanted", "cause"),
    [
        (TEMPORAL, "1.6.0", "1.1.1", "no way back"),
        (ROOK, "1.20.6", "1.20.5", "no way back"),
        (ROOK, "1.14.0", "1.20.6", "does not know chart 1.14.0"),
        (TEMPORAL, "0.73.2", "0.74.0", "does not know chart 0.74.0"),
    ],
)
def test_there_are_no_steps_back_or_through_unknown_charts(line, installed, wanted, cause):
    with pytest.raises(MoorageError, match=cause):
        line.steps(installed, wanted)


@pytest.mark.parametrize(
    ("line", "tested", "untested", "unknown"),
    [
        (TEMPORAL, "0.67.0", "0.56.0", "0.55.0"),
        (ROOK, "1.17.9", "1.17.0", "1.21.0"),
        (RUNNERS, "0.13.1", "0.14.0", "0.12.1"),
        (ALTINITY, "0.25.6", "0.25.5", "0.26.0"),
    ],
)
def test_an_untested_chart_is_a_warning_and_an_unknown_one_an_error(
    line, tested, untested, unknown
):
    levels = [[one.level for one in line.check("", chart)] for chart in (tested, untested, unknown)]
    assert levels == [[], ["warning"], ["error"]]
