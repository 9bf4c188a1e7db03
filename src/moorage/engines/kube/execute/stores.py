"""What an apply does about stores: it starts a lost one afresh, and notes which data each has."""

from __future__ import annotations

import time

from moorage.base.objects import Ref, matching
from moorage.engines.kube.context import RunContext
from moorage.engines.kube.execute import remove
from moorage.engines.kube.plan import holders
from moorage.engines.kube.plan.observation import Observation

_SANDBOX_PATIENCE_SECONDS = 3


def set_up_again(run: RunContext, observed: Observation) -> None:
    """Removes what prepares an empty store. The apply makes that again, as after any drift."""
    queries = [
        query
        for holding in observed.holdings
        if holding.is_lost
        for query in holding.store.set_up_by
    ]
    live = (plan.live for plan in observed.object_plans() if plan.live)
    remove.objects(run, matching(live, queries))


def new_holders(run: RunContext, observed: Observation) -> dict[Ref, str]:
    """Those that were intact are not read again, or a loss during the apply would be accepted."""
    copies = {
        copy.holder: copy
        for holding in observed.holdings
        for copy in holding.store.copies
        if copy.holder and copy.holder not in holding.intact
    }
    # A sandbox binds no claim, and its runs end before a controller has made one.
    due = {
        ref for ref, copy in copies.items() if run.sandbox and copy.made_with in observed.objects
    }
    deadline = time.monotonic() + _SANDBOX_PATIENCE_SECONDS
    while True:
        found = holders.identified(run.client, copies, in_use=run.waits or run.sandbox)
        if due <= found.keys() or time.monotonic() > deadline:
            return found
        run.options.pause(0.05)
