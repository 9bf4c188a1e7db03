"""A restore in place that is killed inside the first step that it has not been killed in yet.

Arguments: a kubeconfig, a manifest named as its installation, and the file that lists those steps.
"""

import os
import signal
import sys
import threading
from pathlib import Path

import moorage
from moorage.operations import restore_jobs

kubeconfig, manifest, deaths = map(Path, sys.argv[1:])
INSIDE = 0.7  # seconds: long enough to have made a Job, or some of the writes
LOADING = "the backup is loaded"
timers = []


def progress(event):
    is_step = event.state == "working" and " " in event.subject and event.subject[0].islower()
    if is_step and event.subject not in deaths.read_text().splitlines():
        die = (os.getpid(), signal.SIGKILL)
        if timers:  # the step that was to be cut has finished already
            os.kill(*die)
        deaths.write_text(f"{deaths.read_text()}{event.subject}\n")
        timers.append(threading.Timer(INSIDE, os.kill, die))
        if event.subject != LOADING:
            timers[0].start()


def load(*arguments, real=restore_jobs.load):
    """On a busy machine, that step may need longer than INSIDE to come to its first change."""
    for timer in timers:
        timer.start()
    real(*arguments)


restore_jobs.load = load


target = moorage.Target(kubeconfig=kubeconfig)
moorage.restore(manifest, target, allow=[f"{manifest.stem}:overwrite-data"], progress=progress)
os._exit(0)
