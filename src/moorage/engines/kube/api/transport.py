"""HTTP to the API server: kept connections, bounded retries, and errors of our own."""

from __future__ import annotations

import contextlib
import json
import logging
import random
import re
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Self
from urllib.parse import urlencode

import urllib3

from moorage import __version__
from moorage.base.objects import Json, dig, json_text
from moorage.engines.kube.api import login
from moorage.engines.kube.api.kubeconfig import Connection
from moorage.engines.kube.api.pools import open_pool, root_cause
from moorage.errors import AccessDenied, MoorageError

ATTEMPTS = 8
FIRST_DELAY = 0.2
_TIMEOUT = urllib3.Timeout(connect=10, read=70)
_PASSING = (429, 500, 502, 503, 504)
# The server reports a schema violation in an apply, or a value that does not parse, as a bare
# 500. Only its words tell that from a passing fault, so they become a status here, once.
_INVALID_AS_500 = re.compile(
    "failed to create typed|field not declared in schema|failed to convert new"
)

log = logging.getLogger("moorage")


class ApiError(MoorageError):
    def __init__(self, status: int, message: str, body: Json | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.is_servers_own = dig(body, "kind") == "Status"
        self.causes = [one.get("reason") for one in dig(body, "details", "causes", default=[])]

    @property
    def is_rejection(self) -> bool:
        """The server understood the object and will not have it."""
        return self.status in (400, 413, 422)


class UnknownKind(ApiError):
    def __init__(self, api_version: str, kind: str) -> None:
        super().__init__(404, f"the cluster has no kind {kind} in {api_version}")


class Forbidden(ApiError, AccessDenied):
    pass


class EventStream:
    """A reply that goes on, with one JSON object a line. A broken one simply ends."""

    def __init__(self, response: urllib3.BaseHTTPResponse) -> None:
        self._response = response

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *problem: object) -> None:
        self._response.close()

    def __iter__(self) -> Iterator[Any]:
        partial = b""
        with contextlib.suppress(urllib3.exceptions.HTTPError, OSError, ValueError):
            for chunk in self._response.stream():
                *lines, partial = (partial + chunk).split(b"\n")
                yield from map(json.loads, lines)

    def hang_up(self) -> None:
        """Ends the iteration, from any thread."""
        with contextlib.suppress(OSError, RuntimeError, ValueError):  # it is over already
            self._response.shutdown()


class Transport:
    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self._lock = threading.Lock()
        self._credential: login.Credential | None = None
        self._pool: urllib3.PoolManager | None = None
        self._has_answered = False
        self.date = ""
        """The Date header of the latest reply."""

    def request(
        self,
        method: str,
        path: str,
        *,
        query: Mapping[str, str] | None = None,
        body: Any = None,
        headers: Mapping[str, str] | None = None,
        before_attempt: Callable[[], None] | None = None,
        retry_conflicts: bool = False,
        attempts: int = ATTEMPTS,
        warn: Callable[[str], None] | None = None,
    ) -> bytes:
        """The reply's body. `warn` is given each of the server's warnings."""
        response = self.exchange(
            method,
            path + (f"?{urlencode(query)}" if query else ""),
            None if body is None else json_text(body).encode(),
            headers or {},
            before_attempt=before_attempt,
            retry_conflicts=retry_conflicts,
            attempts=attempts,
        )
        if response.status >= 300:
            raise self.failure(response)
        if warn:
            for warning in warnings_of(response):
                warn(warning)
        return response.data

    def exchange(
        self,
        method: str,
        target: str,
        payload: bytes | None,
        headers: Mapping[str, str],
        *,
        before_attempt: Callable[[], None] | None = None,
        retry_conflicts: bool = False,
        attempts: int = ATTEMPTS,
        whole: bool = True,
    ) -> urllib3.BaseHTTPResponse:
        """The first reply that is no passing fault, or the last. Any request is safe to repeat."""
        passing = (*_PASSING, 409) if retry_conflicts else _PASSING
        renewed = False
        attempt = 0
        while True:
            attempt += 1
            if before_attempt:
                before_attempt()
            credential, pool = self._session()
            delay = min(FIRST_DELAY * 2 ** (attempt - 1), 4) * random.uniform(0.5, 1)
            try:
                response = self._send(
                    pool, credential, method, target, payload, headers, whole=whole
                )
            except urllib3.exceptions.HTTPError as problem:
                # A cluster that never answered is more likely misnamed than busy.
                if attempt >= (attempts if self._has_answered else 2):
                    raise self._unreachable(problem) from None
            else:
                self._has_answered = True
                self.date = response.headers.get("Date", "")
                log.debug("%s %s -> %s", method, target, response.status)
                status = response.status if response.status < 300 else self.failure(response).status
                if status == 401 and not renewed:
                    renewed = True
                    self._session(stale=credential)
                    continue
                if status not in passing or attempt >= attempts:
                    return response
                if (asked := response.headers.get("Retry-After", "")).isdecimal():
                    delay = min(int(asked), 30)
            time.sleep(delay)

    def stream(
        self, path: str, query: Mapping[str, str], headers: Mapping[str, str]
    ) -> EventStream:
        """One attempt: the caller knows whether it is worth another."""
        target = f"{path}?{urlencode(query)}"
        credential, pool = self._session()
        try:
            response = self._send(pool, credential, "GET", target, None, headers, whole=False)
            log.debug("GET %s -> %s", target, response.status)
            if response.status >= 300:
                raise self.failure(response)
        except urllib3.exceptions.HTTPError as problem:
            raise self._unreachable(problem) from None
        return EventStream(response)

    def _send(
        self,
        pool: urllib3.PoolManager,
        credential: login.Credential,
        method: str,
        target: str,
        payload: bytes | None,
        headers: Mapping[str, str],
        *,
        whole: bool = True,
    ) -> urllib3.BaseHTTPResponse:
        sent = urllib3.HTTPHeaderDict(credential.headers)
        sent.update({"Accept": "application/json", "Content-Type": "application/json"})
        sent.update({"User-Agent": f"moorage/{__version__}", **headers})
        url = self.connection.server + target
        return pool.urlopen(
            method,
            url,
            body=payload,
            headers=sent,
            retries=False,
            redirect=False,
            timeout=_TIMEOUT,
            preload_content=whole,
        )

    def _session(
        self, stale: login.Credential | None = None
    ) -> tuple[login.Credential, urllib3.PoolManager]:
        with self._lock:
            old = self._credential
            if self._credential is None or old is stale or self._credential.expires < time.time():
                self._credential = login.obtain(self.connection)
            if self._pool is None or (old and old.certificate != self._credential.certificate):
                self._pool = open_pool(self.connection, self._credential)
            return self._credential, self._pool

    def failure(self, response: urllib3.BaseHTTPResponse) -> ApiError:
        status, body = response.status, None
        try:
            body = json.loads(response.data)
            message = str(body["message"])
        except (ValueError, KeyError, TypeError):
            message = f"{self.connection.server} answered {status} {response.reason}"
        if status == 401:
            message = (
                "the cluster does not accept the credentials of context "
                f"{self.connection.context}. Sign in again"
            )
        elif status == 500 and _INVALID_AS_500.search(message):
            status = 422
        return (Forbidden if status == 403 else ApiError)(status, message, body)

    def _unreachable(self, problem: BaseException) -> MoorageError:
        return MoorageError(
            f"cannot reach the cluster {self.connection.server} (context "
            f"{self.connection.context}): {root_cause(problem)}. Check the context and your network"
        )


def warnings_of(response: urllib3.BaseHTTPResponse) -> list[str]:
    """From headers such as `Warning: 299 - "text"`."""
    quoted = re.findall(r'299 \S+ "((?:[^"\\]|\\.)*)"', response.headers.get("Warning", ""))
    # HTTP reads headers as Latin-1, and the server writes UTF-8.
    texts = (text.encode("latin-1").decode(errors="replace") for text in quoted)
    return [re.sub(r"\\(.)", r"\1", text) for text in texts]
