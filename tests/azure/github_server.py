"""The part of GitHub that runners and `moorage status` use."""

import base64
import json
import re
import time
from collections import defaultdict

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import padding

from tests.azure import contracts
from tests.azure.loopback import Loopback, Reply
from tests.azure.samples import APP

TOKEN = "personal-token-7c1d"
INSTALLATION_TOKEN = "installation-token-9e4b"
LOST = object()
"""As a fault: the request takes effect, and its reply never arrives."""


def refusal(status, message="Refused", **headers):
    named = {name.replace("_", "-"): value for name, value in headers.items()}
    return Reply(status, {"message": message}, named)


def _decoded(part):
    return base64.urlsafe_b64decode(part + "==")


class GitHubServer(Loopback):
    def __init__(self, certificate, app_key):
        super().__init__(certificate)
        self.operations = contracts.github_operations() if contracts.are_at_hand() else None
        self.app_key = app_key.public_key()
        self.tokens = {TOKEN}
        self.runners, self.configurations = {}, {}
        self.faults = defaultdict(list)
        """By the last step of the path: what the next requests get in place of an answer."""
        self.groups = {1: {"name": "Default", "visibility": "all"}}
        self.admitted = []
        self.jobs = {"api": [], "web": []}

    def add_runner(self, name, status="offline", busy=False, **more):
        number = max(self.runners, default=0) + len(self.requests) + 1
        self.runners[number] = {"id": number, "name": name, "status": status, "busy": busy, **more}
        return self.runners[number]

    def names(self):
        return [runner["name"] for runner in self.runners.values()]

    def sent_to(self, last_step):
        return [one for one in self.requests if one.path.endswith(f"/{last_step}")]

    def answer(self, request):
        assert request.headers["Accept"] == "application/vnd.github+json"
        assert request.headers["X-GitHub-Api-Version"] == "2022-11-28"
        assert request.headers["User-Agent"]
        call = (request.method, request.path)
        if self.operations:
            assert self.operations.request_problems(*call, request.query, request.body) == []
        pending = self.faults[request.path.rpartition("/")[2]]
        fault = pending.pop(0) if pending else None
        reply = fault if isinstance(fault, Reply) else self._route(request)
        body = reply.body
        if self.operations:
            body, problems = self.operations.reply(*call, reply.status, body)
            assert problems == []
        return None if fault is LOST else Reply(reply.status, body, reply.headers)

    def _is_the_app(self, jwt):
        header, claims, signature = jwt.split(".")
        try:
            signed = f"{header}.{claims}".encode()
            self.app_key.verify(_decoded(signature), signed, padding.PKCS1v15(), hashes.SHA256())
        except InvalidSignature:
            return False
        assert json.loads(_decoded(header))["alg"] == "RS256"
        claims = json.loads(_decoded(claims))
        assert claims["iat"] <= time.time() < claims["exp"] <= time.time() + 600
        return str(claims["iss"]) == str(APP["id"])

    def _route(self, request):
        bearer = request.headers["Authorization"].removeprefix("Bearer ")
        if request.path.startswith("/app/"):
            if not self._is_the_app(bearer):
                return refusal(401, "A JSON web token could not be decoded")
            if request.path != f"/app/installations/{APP['installationId']}/access_tokens":
                return refusal(404, "Not Found")
            self.tokens.add(INSTALLATION_TOKEN)
            return Reply(201, {"token": INSTALLATION_TOKEN})
        if bearer not in self.tokens:
            return refusal(401, "Bad credentials")
        if request.path == "/installation/token":
            self.tokens.remove(bearer)
            return Reply(204)
        routes = {
            "POST /orgs/acme/actions/runners/generate-jitconfig": self._register,
            "GET /orgs/acme/actions/runners": self._list_runners,
            r"DELETE /orgs/acme/actions/runners/(\d+)": self._remove,
            r"GET /orgs/acme/actions/runner-groups/(\d+)(/repositories)?": self._group,
            "GET /orgs/acme/repos": self._repositories,
            r"GET /repos/acme/([^/]+)/actions/runs(/\d+/jobs)?": self._runs,
        }
        for pattern, route in routes.items():
            if match := re.fullmatch(pattern, f"{request.method} {request.path}"):
                return route(request, *match.groups()) or refusal(404, "Not Found")
        return refusal(404, "Not Found")

    def _page(self, request, items):
        size, page = int(request.query.get("per_page", 30)), int(request.query.get("page", 1))
        return items[size * (page - 1) : size * page]

    def _counted(self, request, key, items):
        return Reply(200, {"total_count": len(items), key: self._page(request, items)})

    def _register(self, request):
        name = request.body["name"]
        if request.body["runner_group_id"] not in self.groups:
            return None
        if name in self.names():
            return refusal(409, "Already exists")
        runner = self.add_runner(name, labels=[{"name": one} for one in request.body["labels"]])
        self.configurations[name] = base64.b64encode(f"single use: {name}".encode()).decode()
        return Reply(201, {"runner": runner, "encoded_jit_config": self.configurations[name]})

    def _list_runners(self, request):
        name = request.query.get("name")
        found = [one for one in self.runners.values() if name in (None, one["name"])]
        return self._counted(request, "runners", found)

    def _remove(self, request, number):
        assert not self.runners.pop(int(number))["busy"]
        return Reply(204)

    def _group(self, request, number, repositories):
        if repositories:
            return self._counted(request, "repositories", [{"name": one} for one in self.admitted])
        group = self.groups.get(int(number))
        return group and Reply(
            200, {"id": int(number), "allows_public_repositories": False} | group
        )

    def _repositories(self, request):
        return Reply(200, self._page(request, [{"name": name} for name in self.jobs]))

    def _runs(self, request, repository, jobs):
        """Each repository has one run, which is in progress."""
        if repository not in self.jobs:
            return None
        if jobs:
            return self._counted(request, "jobs", self.jobs[repository])
        is_listed = self.jobs[repository] and request.query.get("status") != "queued"
        return self._counted(request, "workflow_runs", [{"id": 1}] if is_listed else [])
