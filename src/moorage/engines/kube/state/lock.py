"""One renewed Lease per installation. A dead run's lock frees itself."""

from __future__ import annotations

import contextlib
import getpass
import os
import secrets
import socket
import threading
import time
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Self

from moorage.base.objects import Json, Ref, annotations_of, dig, merge
from moorage.blueprint import Identity
from moorage.engines.base import Options, Stopped
from moorage.engines.kube.api.client import Client
from moorage.engines.kube.api.transport import ApiError
from moorage.engines.kube.state.record import record_ref
from moorage.errors import AccessDenied, MoorageError
from moorage.results import Event

DURATION = 20
RENEW_EVERY = 3
GIVE_UP_AFTER = 14  # well before anyone else may take the lock
_PROCESS = "moorage.dev/process"


def who() -> str:
    try:
        user = getpass.getuser()
    except (OSError, KeyError):
        user = f"uid {os.getuid()}"
    return f"{user}@{socket.gethostname()}"


def lease_ref(identity: Identity) -> Ref:
    return Ref("coordination.k8s.io/v1", "Lease", record_ref(identity).name, identity.namespace)


def lease_body(identity: Identity, holder: str, marks: Json) -> Json:
    ref = lease_ref(identity)
    metadata = {
        "name": ref.name,
        "namespace": ref.namespace,
        "annotations": {_PROCESS: f"{_process_space()} {os.getpid()}"},
    }
    spec = {
        "holderIdentity": holder,
        "leaseDurationSeconds": DURATION,
        "renewTime": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ"),
    }
    head = {"apiVersion": ref.api_version, "kind": ref.kind}
    return head | {"metadata": merge(marks, metadata), "spec": spec}


def _process_space() -> str:
    """Equal for two processes only if they see the same process ids. Empty where unknown."""
    try:
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        return f"{socket.gethostname()}/{boot}/{Path('/proc/self/ns/pid').stat().st_ino}"
    except OSError:
        return ""


def _holder_is_dead(lease: Json) -> bool:
    """Known for sure, and so only of a holder on this machine."""
    space, _, pid = annotations_of(lease).get(_PROCESS, "").rpartition(" ")
    if space and space == _process_space() and pid.isdecimal():
        try:
            os.kill(int(pid), 0)
        except OSError as problem:
            return isinstance(problem, ProcessLookupError)
    return False


def _looks_abandoned(lease: Json) -> bool:
    """By the holder's clock, which may be wrong. A reason to watch it, never to take it."""
    renewed = dig(lease, "spec", "renewTime")
    return not renewed or time.time() - datetime.fromisoformat(renewed).timestamp() > DURATION


def is_held(client: Client, identity: Identity) -> bool:
    """Whether some run seems to be at work on it."""
    with contextlib.suppress(AccessDenied):
        lease = client.get(lease_ref(identity))
        return bool(lease and not _holder_is_dead(lease) and not _looks_abandoned(lease))
    return False


def clear_abandoned(client: Client, identity: Identity, options: Options, marks: Json) -> None:
    """For a run with nothing else to write: one that died after its last write left its lock."""
    lease = None
    with contextlib.suppress(AccessDenied):
        lease = client.get(lease_ref(identity))
    if lease and (_holder_is_dead(lease) or _looks_abandoned(lease)):
        # Taking it first makes sure that no live run just has.
        impatient = Lock(client, identity, replace(options, lock_timeout=0), marks)
        with contextlib.suppress(MoorageError), impatient:
            pass


class Lock:
    def __init__(self, client: Client, identity: Identity, options: Options, marks: Json) -> None:
        """`marks` are the Lease's labels and annotations."""
        self._client = client
        self._marks = marks
        self._identity = identity
        self._options = options
        self._ref = lease_ref(identity)
        self._holder = f"{who()} (pid {os.getpid()}, run {secrets.token_hex(3)})"
        self._renewed = 0.0
        self._lost = ""
        self._released = threading.Event()
        self._renewer = threading.Thread(target=self._keep_renewing, daemon=True)

    def check(self) -> None:
        """Raises once this run may no longer write."""
        self._options.check_stop()
        if not self._lost and time.monotonic() - self._renewed > GIVE_UP_AFTER:
            self._lost = f"it could not be renewed for {GIVE_UP_AFTER} s"
        if self._lost:
            raise Stopped(f"stopped writing, because the lock was lost: {self._lost}")

    def __enter__(self) -> Self:
        started = unchanged_since = time.monotonic()
        versions: set[str | None] = set()
        announced = None
        while True:
            lease = self._client.get(self._ref)
            holder, now = dig(lease, "spec", "holderIdentity"), time.monotonic()
            # Expiry goes by our own clock: the holder's may be wrong.
            if (version := dig(lease, "metadata", "resourceVersion")) not in versions:
                versions.add(version)
                unchanged_since = now
            expired = now - unchanged_since > dig(
                lease, "spec", "leaseDurationSeconds", default=DURATION
            )
            if lease is None or holder in (None, self._holder) or expired or _holder_is_dead(lease):
                if self._write(lease):
                    break
            elif now - started > self._options.lock_timeout and not (
                len(versions) == 1 and _looks_abandoned(lease)  # else no short run could ever heal
            ):
                raise MoorageError(
                    f"it is locked by {holder}. Try again when that run has finished"
                )
            elif holder != announced:
                announced = holder
                self._options.progress(
                    Event(self._identity, "lock", "waiting", f"held by {holder}")
                )
            self._options.pause(0.3)
        if announced:
            self._options.progress(Event(self._identity, "lock", "done", "acquired"))
        self._renewer.start()
        return self

    def __exit__(self, *problem: object) -> None:
        self._released.set()
        self._renewer.join(5)
        with contextlib.suppress(MoorageError):  # it expires by itself
            try:
                self._release()
            except ApiError as failure:
                if failure.status == 409:
                    self._release()

    def _release(self) -> None:
        lease = self._client.get(self._ref)
        if lease and not self._lost and dig(lease, "spec", "holderIdentity") == self._holder:
            self._client.delete(lease)

    def _write(self, lease: Json | None) -> bool:
        """False if another run was quicker."""
        sent = time.monotonic()
        body = lease_body(self._identity, self._holder, self._marks)
        try:
            if lease is None:
                self._client.create(body)
            else:
                self._client.replace(body | {"metadata": lease["metadata"] | body["metadata"]})
        except ApiError as problem:
            if problem.status == 409 or (lease and problem.status == 404):
                return False
            raise
        self._renewed = sent
        return True

    def _keep_renewing(self) -> None:
        while not self._released.wait(RENEW_EVERY) and not self._lost:
            with contextlib.suppress(MoorageError):  # `check` notices if this goes on
                lease = self._client.get(self._ref)
                holder = dig(lease, "spec", "holderIdentity")
                if holder == self._holder:
                    self._write(lease)
                else:
                    self._lost = f"{holder} has it now" if holder else "its Lease was deleted"
