"""When a failure ends a wait, by a clock that the test sets."""

import pytest

from moorage.base.objects import Ref
from moorage.blueprint import Health
from moorage.engines.kube.execute.wait import Failures

REF = Ref("v1", "Thing", "a")
RETRY = None


@pytest.mark.parametrize(
    ("looks", "ends_at"),
    [
        ({0: "a", 99: "a", 100: "b"}, 100),
        ({0: "a", 1: RETRY, 60: "a", 61: RETRY, 120: "a"}, 120),
        ({0: "a 1", 1: RETRY, 600: "a 2", 601: RETRY, 1200: "a 3"}, 1200),
        ({0: "a", 1: RETRY, 2: "a", 3: RETRY, 4: "a", 5: RETRY, 500: RETRY}, None),
        ({0: "a", 1: RETRY, 500: "a", 501: "a", 502: "a"}, None),
        ({0: "a", 1: RETRY, 200: "b", 201: RETRY, 400: "c"}, None),
    ],
    ids=["unbroken", "retried", "slowly retried", "overcome", "met twice", "different errors"],
)
def test_a_failure_is_final_once_it_lasts_or_keeps_returning(looks, ends_at):
    times = iter(time for time, reason in looks.items() if reason)
    failures = Failures(lambda: next(times))
    final = [
        time
        for time, reason in looks.items()
        if failures.is_final(
            REF, Health("failed", reason, None, 100) if reason else Health("waiting")
        )
    ]
    assert final == ([ends_at] if ends_at else [])
