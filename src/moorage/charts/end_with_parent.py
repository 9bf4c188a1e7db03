"""Runs a command that must not outlive its parent: `end_with_parent.py PARENT_PID COMMAND...`.

A Helm that kept running after moorage was killed would race the run that heals its release.
"""

import os
import signal
import sys
import time

_PR_SET_PDEATHSIG = 1


def main() -> None:
    parent, command = int(sys.argv[1]), sys.argv[2:]
    if sys.platform == "linux":
        import ctypes

        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    else:
        child = os.getpid()
        if os.fork() == 0:
            _kill_when_orphaned(parent, child)
    if os.getppid() == parent:
        os.execv(command[0], command)
    sys.exit(1)


def _kill_when_orphaned(parent: int, child: int) -> None:
    os.closerange(0, 3)
    while os.getppid() == child:
        try:
            os.kill(parent, 0)
        except ProcessLookupError:
            os.kill(child, signal.SIGKILL)
        time.sleep(0.2)
    os._exit(0)


if __name__ == "__main__":
    main()
