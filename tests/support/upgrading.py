"""Runs `upgrade` again and again, cutting it off inside every step."""

import pytest

import moorage
from moorage.engines.base import Cursor
from moorage.engines.kube.destroy import Destroy
from moorage.engines.kube.execute.recorder import Recorder
from moorage.engines.kube.state import cursors
from moorage.operations import steps


class Killed(BaseException):
    """Nothing catches it, so as after `kill -9` no further write is made, except to the lock."""


def dying_at(title):
    """A listener that ends the run as this step is about to be taken."""

    def progress(event):
        if (event.subject, event.state) == (title, "working"):
            raise Killed

    return progress


def restore_cursor(cluster, identity, point):
    """Leaves what a restore that died at this point does."""
    cursor = Cursor(operation="restore", title="a step", position="1 of 1", notes=point.notes)
    cursors.write(cluster.client, identity, cursor, {})


def upgrade_with_kills(cluster, source, **options):
    """On the sandbox. Each step dies once before its apply is recorded, and once before it is
    verified. Returns the steps that the first run showed, and those that were finished, in order.
    """
    shown, finished, deaths, current = [], [], set(), []

    def progress(event):
        if event.detail.startswith("step "):
            current[:] = [f"{event.identity.name}: {event.subject}"]

    def dying_once(owner, name, *, finishes=False):
        real = getattr(owner, name)

        def stand_in(*arguments):
            if (current[0], name) not in deaths:
                deaths.add((current[0], name))
                raise Killed
            result = real(*arguments)
            finished.extend(current if finishes else ())
            return result

        patch.setattr(owner, name, stand_in)

    def confirm(upgrade):
        shown.append([f"{step.identity.name}: {step.title}" for step in upgrade.steps])
        return True

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MOORAGE_SANDBOX", str(cluster.folder))
        dying_once(Recorder, "write_success")
        dying_once(steps, "_proven", finishes=True)
        dying_once(Destroy, "_carry_out", finishes=True)
        while True:
            assert len(shown) < 100, "it makes no progress"
            try:
                target = moorage.Target(sandbox=True)
                moorage.upgrade(source, target, confirm=confirm, progress=progress, **options)
            except Killed:
                continue
            return shown[0], finished
