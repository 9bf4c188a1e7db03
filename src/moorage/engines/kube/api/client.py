"""Kubernetes verbs on plain dicts. "Absent" is only ever the server's own word."""

from __future__ import annotations

import copy
import itertools
import json
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, TypeVar
from urllib.parse import quote

from moorage.base.objects import Json, Query, Ref, dig
from moorage.charts.rendering import Capabilities, is_namespaced_by_convention
from moorage.engines import permits
from moorage.engines.kube.api.pools import CONNECTIONS
from moorage.engines.kube.api.survey import SMALLEST_FLEET, Survey
from moorage.engines.kube.api.transport import ApiError, EventStream, Transport, UnknownKind
from moorage.engines.side_by_side import Answers

MANAGER = "moorage"
_STRAY_404_ATTEMPTS = 6
_METADATA = "application/json;as=PartialObjectMetadata{};g=meta.k8s.io;v=v1,application/json"

T = TypeVar("T")
R = TypeVar("R")


@dataclass(frozen=True)
class ApiResource:
    api_version: str
    kind: str
    plural: str
    namespaced: bool
    verbs: tuple[str, ...]

    @classmethod
    def of(cls, api_version: str, listed: Json) -> ApiResource:
        return cls(
            api_version,
            listed["kind"],
            listed["name"],
            listed["namespaced"],
            tuple(listed["verbs"] or ()),
        )

    def path(self, namespace: str = "", name: str = "") -> str:
        scope = f"/namespaces/{quote(namespace, safe='')}" if namespace and self.namespaced else ""
        item = f"/{quote(name, safe='')}" if name else ""
        return f"{_root(self.api_version)}{scope}/{self.plural}{item}"


def _root(api_version: str) -> str:
    return f"/apis/{api_version}" if "/" in api_version else f"/api/{api_version}"


def _group_versions(apis: Json) -> list[str]:
    return sorted(
        item["groupVersion"] for group in apis.get("groups", ()) for item in group["versions"]
    )


class Client:
    def __init__(self, transport: Transport) -> None:
        self.transport = transport
        self._discovered: Answers[str, Json] = Answers()
        self._workers = ThreadPoolExecutor(CONNECTIONS, "moorage-request")
        self._before_write: Callable[[], None] | None = None
        self._absent_namespace: str | None = None
        self._survey: Survey | None = None
        self._warn: Callable[[Ref, str], None] = lambda ref, warning: None

    def guarded(self, check: Callable[[], None]) -> Client:
        """The same client, except that `check` can veto each write by raising."""
        guarded = copy.copy(self)
        guarded._before_write = check
        return guarded

    def warning(self, warn: Callable[[Ref, str], None]) -> Client:
        """The same client, except that `warn` hears what the server says of each write."""
        listening = copy.copy(self)
        listening._warn = warn
        return listening

    def knowing_absent(self, namespace: str) -> Client:
        """The same client, except that it does not ask about a namespace that is not there."""
        knowing = copy.copy(self)
        knowing._absent_namespace = namespace
        return knowing

    def surveying(self, names: Sequence[str]) -> Client:
        """The same client, except that it reads these installations together, if they are many."""
        if len(names) < SMALLEST_FLEET:
            return self
        surveying = copy.copy(self)
        surveying._survey = Survey(names, self.find)
        return surveying

    def is_known_to_lack(self, ref: Ref) -> bool:
        """Spares a request for an object that is seldom there, such as a lock or a finished Job."""
        return self._survey is not None and self._survey.lacks(ref)

    def each(self, request: Callable[[T], R], items: Iterable[T]) -> list[R]:
        """Runs requests side by side. `request` must not call `each` itself."""
        todo = list(items)
        return list(self._workers.map(request, todo) if len(todo) > 1 else map(request, todo))

    def _read(self, path: str, query: Json | None = None, accept: str = "") -> Json | None:
        headers = {"Accept": accept} if accept else None
        for attempt in itertools.count(1):
            try:
                reply: Json = json.loads(
                    self.transport.request("GET", path, query=query, headers=headers)
                )
                return reply
            except ApiError as problem:
                # A gateway can say 404 too, and so can a CRD that is just starting.
                if problem.status == 404 and (problem.is_servers_own or self._is_unserved(path)):
                    return None
                if problem.status != 404 or attempt == _STRAY_404_ATTEMPTS:
                    raise
                time.sleep(0.05 * attempt)
            except ValueError:
                break
        server = self.transport.connection.server
        raise ApiError(0, f"{server} does not answer like a Kubernetes API server")

    def _is_unserved(self, path: str) -> bool:
        """Whether discovery confirms that the path's group or kind does not exist."""
        root, *steps = path.strip("/").split("/")
        if root != "apis" or not steps:
            return False
        api_version = "/".join(steps[:2])
        if api_version not in _group_versions(self._read("/apis") or {}):
            return True
        plural = steps[4:5] if steps[2:3] == ["namespaces"] else steps[2:3]
        served = dig(self._read(_root(api_version)), "resources", default=[]) if plural else []
        return bool(plural) and plural[0] not in (item["name"] for item in served)

    def _discover(self, path: str) -> Json:
        return self._discovered.get(path, lambda: self._read(path) or {})

    def forget_kinds(self, *api_versions: str) -> None:
        """After CRDs have changed: those of these API versions, or any."""
        paths = ("/apis", *map(_root, api_versions))
        self._discovered.forget(
            lambda path: path in paths if api_versions else path.startswith("/apis")
        )

    def _listed(self, api_version: str) -> Iterator[Json]:
        return (
            item
            for item in self._discover(_root(api_version)).get("resources") or ()
            if "/" not in item["name"]
        )

    def resources(self, api_version: str) -> list[ApiResource]:
        return [ApiResource.of(api_version, item) for item in self._listed(api_version)]

    def resource(self, api_version: str, kind: str) -> ApiResource | None:
        found = (item for item in self._listed(api_version) if item["kind"] == kind)
        return next((ApiResource.of(api_version, item) for item in found), None)

    def preferred_versions(self) -> list[str]:
        groups = self._discover("/apis").get("groups", ())
        return ["v1", *(group["preferredVersion"]["groupVersion"] for group in groups)]

    def version(self) -> str:
        if not (version := self._discover("/version").get("gitVersion")):
            server = self.transport.connection.server
            raise ApiError(0, f"{server} does not answer like a Kubernetes API server")
        return str(version)

    def capabilities(self) -> Capabilities:
        api_versions = tuple(_group_versions(self._discover("/apis")))
        minor = self._discover("/version").get("minor", "")
        return Capabilities(self.version(), api_versions, minor)

    def is_namespaced(self, obj: Json) -> bool:
        known = self.resource(obj["apiVersion"], obj["kind"])
        return known.namespaced if known else is_namespaced_by_convention(obj)

    def get(self, ref: Ref, *, metadata_only: bool = False) -> Json | None:
        if ref.namespace == self._absent_namespace:
            return None
        if self._survey and not metadata_only and (listed := self._survey.get(ref)):
            return listed
        resource = self.resource(ref.api_version, ref.kind)
        accept = _METADATA.format("") if metadata_only else ""
        obj = (
            self._read(resource.path(ref.namespace, ref.name), accept=accept) if resource else None
        )
        return obj and obj | {"apiVersion": ref.api_version, "kind": ref.kind}

    def find(
        self, query: Query, *, selector: str = "", fields: str = "", metadata_only: bool = False
    ) -> list[Json]:
        resource = self.resource(query.api_version, query.kind)
        if resource is None:
            return []
        if query.name and (query.namespace or not resource.namespaced):
            obj = self.get(
                Ref(query.api_version, query.kind, query.name, query.namespace),
                metadata_only=metadata_only,
            )
            return [obj] if obj and query.matches(obj) else []
        is_plain = not (selector or fields or metadata_only)
        if self._survey and is_plain and (listed := self._survey.find(query)) is not None:
            return listed
        labels = [f"{key}={value}" for key, value in query.labels.items()]
        parameters = {
            "labelSelector": ",".join(filter(None, (*labels, selector))),
            "fieldSelector": f"metadata.name={query.name}" if query.name else fields,
            "limit": "500",
        }
        found: list[Json] = []
        while True:
            accept = _METADATA.format("List") if metadata_only else ""
            page = self._read(
                resource.path(query.namespace), {k: v for k, v in parameters.items() if v}, accept
            )
            head = {"apiVersion": query.api_version, "kind": query.kind}
            found += [item | head for item in dig(page, "items", default=[])]
            parameters["continue"] = dig(page, "metadata", "continue", default="")
            if not parameters["continue"]:
                return found

    def watch(self, query: Query) -> EventStream:
        """Changes to objects of one kind, as metadata. The server ends it within a minute."""
        resource = self.resource(query.api_version, query.kind)
        if resource is None:
            raise UnknownKind(query.api_version, query.kind)
        parameters = {"watch": "true", "timeoutSeconds": "60", "resourceVersion": "0"}
        parameters |= {"fieldSelector": f"metadata.name={query.name}"} if query.name else {}
        return self.transport.stream(
            resource.path(query.namespace), parameters, {"Accept": _METADATA.format("")}
        )

    def logs(self, pod: Ref, container: str, *, previous: bool, lines: int) -> str:
        query = {"container": container, "tailLines": str(lines), "previous": str(previous).lower()}
        path = f"/api/v1/namespaces/{pod.namespace}/pods/{pod.name}/log"
        reply = self.transport.request(
            "GET", path, query=query, headers={"Accept": "*/*"}, attempts=1
        )
        return reply.decode(errors="replace")

    def _write(
        self,
        method: str,
        ref: Ref,
        body: Any,
        *,
        query: Json | None = None,
        content_type: str = "",
        dry_run: bool = False,
    ) -> Json:
        resource = self.resource(ref.api_version, ref.kind)
        if resource is None:
            raise UnknownKind(ref.api_version, ref.kind)
        if ref.namespace == self._absent_namespace:
            raise ApiError(404, f"the namespace {ref.namespace} does not exist")
        reply: Json = json.loads(
            self.transport.request(
                method,
                resource.path(ref.namespace, "" if method == "POST" else ref.name),
                query=(query or {}) | ({"dryRun": "All"} if dry_run else {}),
                body=body,
                headers={"Content-Type": content_type} if content_type else None,
                before_attempt=None if dry_run else self._before_write,
                retry_conflicts=method == "PATCH" and not dig(body, "metadata", "resourceVersion"),
                warn=lambda warning: self._warn(ref, warning),
            )
        )
        return reply

    def apply(self, obj: Json, *, manager: str = MANAGER, dry_run: bool = False) -> Json:
        query = {"fieldManager": manager, "force": "true", "fieldValidation": "Strict"}
        kind = "application/apply-patch+yaml"
        return self._write(
            "PATCH", Ref.of(obj), obj, query=query, content_type=kind, dry_run=dry_run
        )

    def create(self, obj: Json) -> Json:
        return self._write("POST", Ref.of(obj), obj, query={"fieldManager": MANAGER})

    def try_create(self, obj: Json) -> Json:
        """As the server would store it. Raises if it is refused even once its namesake is gone."""
        try:
            query = {"fieldValidation": "Strict"}
            return self._write("POST", Ref.of(obj), obj, query=query, dry_run=True)
        except ApiError as problem:
            if problem.status != 409:  # the name is looked at last, after every admission
                raise
        return obj

    def replace(self, obj: Json, *, dry_run: bool = False) -> Json:
        """Fails with 409 if the object has changed since it was read."""
        return self._write(
            "PUT", Ref.of(obj), obj, query={"fieldManager": MANAGER}, dry_run=dry_run
        )

    def patch(self, ref: Ref, patch: Json) -> Json | None:
        """A merge patch. None if the object is gone."""
        try:
            query = {"fieldManager": f"{MANAGER}-patch"}
            return self._write(
                "PATCH", ref, patch, query=query, content_type="application/merge-patch+json"
            )
        except ApiError as problem:
            if problem.status != 404:
                raise
            return None

    def delete(self, live: Json) -> None:
        """Deletes that very object, and never a later one of the same name."""
        ref, uid = Ref.of(live), live["metadata"]["uid"]
        options = {"propagationPolicy": "Background", "preconditions": {"uid": uid}}
        try:
            try:
                self._write("DELETE", ref, options)
            except ApiError as refusal:
                if not (permit := permits.asked_for(str(refusal))):
                    raise
                self.patch(ref, permits.as_patch(permit))
                self._write("DELETE", ref, options)
        except ApiError as problem:
            replaced = problem.status == 409 and dig(self.get(ref), "metadata", "uid") != uid
            if problem.status != 404 and not replaced:
                raise

    def user_name(self) -> str:
        """As the cluster knows us. Empty if it will not say."""
        review = {"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}
        path = "/apis/authentication.k8s.io/v1/selfsubjectreviews"

        def ask() -> Json:
            try:
                reply: Json = json.loads(self.transport.request("POST", path, body=review))
            except ApiError:
                return {}
            return reply

        return str(
            dig(self._discovered.get("user", ask), "status", "userInfo", "username", default="")
        )

    def may(self, verb: str, group: str, plural: str, namespace: str) -> bool:
        attributes = {"verb": verb, "group": group, "resource": plural, "namespace": namespace}
        review = {
            "apiVersion": "authorization.k8s.io/v1",
            "kind": "SelfSubjectAccessReview",
            "spec": {"resourceAttributes": attributes},
        }
        path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
        return bool(
            dig(json.loads(self.transport.request("POST", path, body=review)), "status", "allowed")
        )
