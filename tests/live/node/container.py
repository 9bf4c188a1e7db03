"""One container: its process, its restarts and its status."""

import contextlib
import os
import shutil
import signal
import subprocess
import time
from datetime import UTC, datetime
from pathlib import Path

from moorage.base import environment
from tests.live.node import sources
from tests.live.node.probes import Probe

ENTER = Path(__file__).with_name("enter.sh")
# The shell and the C library are the machine's.
SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc/alternatives", "/etc/ld.so.cache")
LONGEST_BACK_OFF = 10


def now():
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


class Container:
    def __init__(self, pod, spec, restart_policy):
        self.pod, self.spec, self.restart_policy = pod, spec, restart_policy
        self.folder = pod.folder / "containers" / spec["name"]
        self.log = pod.folder / f"{spec['name']}.log"
        self.image = pod.images.get(spec["image"])
        self.process = None
        self.state, self.last_state = {"waiting": {"reason": "PodInitializing"}}, {}
        self.starts = self.next_start = 0
        self.kill_at = None
        self._log_offsets = []

    @property
    def exit_code(self):
        """None unless it has ended for good."""
        return self.state.get("terminated", {}).get("exitCode")

    def status(self):
        started = bool(self.process) and self.startup.passes
        return {
            "name": self.spec["name"],
            "image": self.spec["image"],
            "imageID": "",
            "started": started,
            "ready": started and self.readiness.passes,
            "restartCount": max(self.starts - 1, 0),
            "state": self.state,
            "lastState": self.last_state,
        }

    def output(self, previous=False):
        """Of its last run, or the one before. None if there was no such run."""
        is_between_runs = "waiting" in self.state  # then the last run is the previous one too
        run = len(self._log_offsets) - 1 - (previous and not is_between_runs)
        start, end = [*self._log_offsets, None][run : run + 2] if run >= 0 else (None, None)
        return None if start is None else self.log.read_bytes()[start:end]

    def step(self):
        if self.process is None:
            if self.exit_code is None and time.monotonic() >= self.next_start:
                self._start()
        elif self.process.poll() is not None:
            self._ended()
        elif self.kill_at:
            self.stop()
        else:
            for probe in (
                (self.readiness, self.liveness) if self.startup.passes else (self.startup,)
            ):
                probe.step()
            if self.startup.has_failed or self.liveness.has_failed:
                self.stop()

    def stop(self):
        """Asks at the first call, and kills once the grace period is over."""
        if self.kill_at is None:
            self.kill_at = time.monotonic() + self.pod.obj["spec"]["terminationGracePeriodSeconds"]
            self.process.send_signal(self.image.stop_signal)
        elif time.monotonic() > self.kill_at:
            self.process.kill()

    def kill(self):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)

    def exec(self, command, **options):
        """Runs another process in the same files, with the same variables."""
        command = [*self.enter, *command]
        return subprocess.run(
            command, env=self.variables, capture_output=True, text=True, **options
        )

    def _start(self):
        try:
            if self.image is None:
                raise sources.CannotStart("ErrImagePull", "no program stands in for this image")
            self.enter = self._enter()
            given = sources.variables_of(self.pod.cluster, self.pod.obj, self.spec)
        except sources.CannotStart as problem:
            self.state = {"waiting": dict(zip(("reason", "message"), problem.args, strict=True))}
            return
        path = ":".join([*map(str, self.image.programs), "/usr/sbin:/usr/bin:/sbin:/bin"])
        usual = {"PATH": path, "HOME": "/tmp", "HOSTNAME": self.pod.name}
        self.variables = usual | self.image.variables | given
        command, arguments = (
            [sources.expand(word, given) for word in self.spec.get(key, ())]
            for key in ("command", "args")
        )
        if not command:
            command, arguments = self.image.entrypoint, arguments or self.image.command
        with self.log.open("ab") as log:
            self._log_offsets.append(log.tell())
            self.process = subprocess.Popen(
                [*self.enter, *command, *arguments],
                env=self.variables,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        self.starts += 1
        self.state = {"running": {"startedAt": now()}}
        self.startup, self.readiness, self.liveness = (
            Probe(self, self.spec.get(f"{kind}Probe"))
            for kind in ("startup", "readiness", "liveness")
        )

    def _ended(self):
        self.kill()  # whatever it left behind
        code = self.process.returncode
        code = code if code >= 0 else 128 - code
        outcome = {"exitCode": code, "reason": "Error" if code else "Completed"}
        if code and self.spec.get("terminationMessagePolicy") == "FallbackToLogsOnError":
            outcome["message"] = self.log.read_text(errors="replace")[-2048:]
        ended = {"terminated": self.state["running"] | outcome | {"finishedAt": now()}}
        self.process = self.kill_at = None
        if self.restart_policy == "Always" or (code and self.restart_policy == "OnFailure"):
            self.state, self.last_state = {"waiting": {"reason": "CrashLoopBackOff"}}, ended
            self.next_start = time.monotonic() + min(2**self.starts, LONGEST_BACK_OFF)
        else:
            self.state = ended

    def _user(self, security):
        uid = security.get("runAsUser", self.image.user)
        is_unknown = self.image.user_is_named and "runAsUser" not in security
        if security.get("runAsNonRoot") and (uid == 0 or is_unknown):
            raise sources.misconfigured("runAsNonRoot is set, and the user may be root")
        return uid, security.get("runAsGroup", uid)

    def _enter(self):
        """Lays out the container's files, and returns the command that enters them."""
        security = self.pod.obj["spec"].get("securityContext", {})
        security = security | self.spec.get("securityContext", {})
        uid, gid = self._user(security)
        root, scratch = self.folder / "root", self.folder / f"tmp-{self.starts}"
        for folder in (root / "etc", scratch):
            folder.mkdir(parents=True, exist_ok=True)
        (root / "etc/passwd").write_text(f"user:x:{uid}:{gid}::/tmp:/bin/sh\n")
        (root / "etc/nsswitch.conf").write_text("passwd: files\nhosts: files\n")
        programs = environment.cache_folder() / "tools"
        if programs.is_relative_to("/tmp"):  # which may be read-only by the time of their mount
            (scratch / programs.relative_to("/tmp")).mkdir(parents=True, exist_ok=True)
        mounts = [
            *(("ro", path, path) for path in SYSTEM if Path(path).exists()),
            *(("rw", path, path) for path in ("/dev", "/proc")),
            ("ro" if security.get("readOnlyRootFilesystem") else "rw", scratch, "/tmp"),
            ("ro", self.pod.hosts, "/etc/hosts"),
            *(("ro", source, target) for target, source in self.image.files.items()),
            *self._copies(),
            *self._volume_mounts(),
            ("ro", programs, programs),
        ]
        place = (root, self.pod.name, uid, gid, self.spec.get("workingDir", "/"))
        words = (*place, *(word for mount in mounts for word in mount), "--")
        # Other shells drop variables with a dot in their name.
        return ["unshare", "--mount", "--uts", "bash", str(ENTER), *map(str, words)]

    def _copies(self):
        for number, (target, source) in enumerate(self.image.writable.items()):
            copy = self.folder / f"copy-{self.starts}-{number}"
            copy.mkdir(exist_ok=True)
            if source:
                shutil.copytree(source, copy, dirs_exist_ok=True)
            yield "rw", copy, target

    def _volume_mounts(self):
        folders = self.pod.fill_volumes()
        writable = {
            volume["name"]
            for volume in self.pod.obj["spec"].get("volumes", ())
            if volume.keys() & {"emptyDir", "persistentVolumeClaim", "ephemeral"}
        }
        for mount in sorted(self.spec.get("volumeMounts", ()), key=lambda one: one["mountPath"]):
            source = Path(folders[mount["name"]], mount.get("subPath", ""))
            if not source.exists():
                source.mkdir(parents=True)
            mode = "rw" if mount["name"] in writable and not mount.get("readOnly") else "ro"
            yield mode, source, mount["mountPath"]
