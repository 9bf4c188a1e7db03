"""Stands in for the runner binary. STAND_IN lists the steps that it takes."""

import atexit
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

JOB = {
    "GITHUB_REPOSITORY": "acme/api",
    "GITHUB_WORKFLOW": 'Build "all" $(now)\n',
    "GITHUB_JOB": "test",
    "GITHUB_RUN_ID": "77",
    "GITHUB_RUN_ATTEMPT": "1",
}


def say(text):
    os.write(1, f"{text}\n".encode())


def await_looks(count):
    """Until the wrapper has had its chances to stop this runner. `path/sleep` counts them."""
    looks = Path("looks")
    while not looks.exists() or len(looks.read_text()) < count:
        time.sleep(0.02)


def start_worker():
    """Like the real worker, it lasts from the job's set-up to the end of the last hook."""
    program = [sys.executable, "-ISc", "import sys; print(flush=True); sys.stdin.read()"]
    worker = subprocess.Popen(
        [*program, Path("bin/Runner.Worker").absolute()],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    )
    worker.stdout.readline()
    atexit.register(worker.communicate)


def take(step):
    match step.split(":"):
        case ["listen"]:
            say("Listening for Jobs")
        case ["accept"]:
            say("Running job: test")
        case ["report"]:
            say("Job test completed with result: Failed")
        case ["hook", event]:
            hook = os.environ[f"ACTIONS_RUNNER_HOOK_JOB_{event}"]
            assert hook.endswith(".sh")
            subprocess.run(["bash", "-e", hook], env=os.environ | JOB, check=True)
        case ["work"]:
            say("working")
            await_looks(3)
        case ["worker"]:
            start_worker()
        case ["ignore-signals"]:
            signal.signal(signal.SIGINT, signal.SIG_IGN)
        case ["wait"]:
            say("waiting")
            time.sleep(120)  # only keeps a broken test from hanging
        case ["die"]:
            os.kill(os.getpid(), signal.SIGKILL)
        case ["exit", code]:
            say("An error occurred: no session")
            time.sleep(0.2)
            sys.exit(int(code))
        case _:
            raise ValueError(step)


if __name__ == "__main__":
    files = {file.name: file.read_text() for file in Path(os.environ["MOORAGE_SHARED"]).iterdir()}
    seen = {"env": dict(os.environ), "arguments": sys.argv[1:], "files": files}
    Path("seen.json").write_text(json.dumps(seen))
    try:
        for step in os.environ["STAND_IN"].split():
            take(step)
    except KeyboardInterrupt:
        say("stopped in good order")
