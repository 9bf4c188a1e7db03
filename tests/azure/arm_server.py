"""The part of Azure Resource Manager and Log Analytics that the engine uses.

It carries templates out: it orders by dependsOn, evaluates expressions, and deletes what a stack
no longer holds. Like Azure, it respells ids and locations, and adds properties of its own.
"""

import copy
import json
import re

from azure.core.credentials import AccessToken

from tests.azure import contracts
from tests.azure.loopback import Loopback, Reply
from tests.azure.samples import SUBSCRIPTION, VAULT

_BEARER = "stub-azure-token"
_REGIONS = {"westeurope": "West Europe", "northeurope": "North Europe"}


class StubCredential:
    def get_token(self, *scopes, **options):
        return AccessToken(_BEARER, 2**32)


class DeploymentError(Exception):
    def __init__(self, resource_id, code, message):
        self.resource_id, self.error = resource_id, {"code": code, "message": message}


def _error(status, code, message="Refused"):
    return Reply(status, {"error": {"code": code, "message": message}})


def _group_of(path):
    return "/".join(path.lower().split("/")[:5])


def _id_of(group, body):
    provider, *types = body["type"].split("/")
    steps = [step for pair in zip(types, body["name"].split("/"), strict=True) for step in pair]
    scope = f"/providers/{body['scope']}" if "scope" in body else ""
    return f"{group}{scope}/providers/{provider}/{'/'.join(steps)}"


class ArmServer(Loopback):
    def __init__(self, certificate):
        super().__init__(certificate)
        self.groups = {_group_of(VAULT): {"location": "westeurope"}}
        self.resources, self.stacks, self.templates, self.executions = {}, {}, {}, {}
        self.add(VAULT, properties={"enableRbacAuthorization": True})
        self.failures = []
        """(resource id, code, message): each fails one deployment, at that resource."""
        self.denied = None
        """A pattern of `METHOD path`, in lower case."""
        self.invalid = None
        self.hold = False
        """Leaves deployments running."""
        self.log_rows, self.queries = [], []
        self._principals = 0

    def add(self, resource_id, **body):
        self.resources[resource_id.lower()] = {"id": resource_id, "location": "West Europe", **body}

    def get(self, resource_id):
        return self.resources.get(resource_id.lower())

    def run(self, job_id, *states):
        self.executions[job_id.lower()] = [
            {
                "name": f"execution-{index}",
                "properties": {"status": state, "startTime": f"2030-01-01T00:00:{index:02}Z"},
            }
            for index, state in enumerate(states)
        ]

    def writes(self):
        return [one for one in self.requests if one.method in ("PUT", "DELETE")]

    def answer(self, request):
        assert request.headers["Authorization"] == f"Bearer {_BEARER}"
        path = request.path.lower()
        if self.denied and re.search(self.denied, f"{request.method.lower()} {path}"):
            return _error(403, "AuthorizationFailed", "The client has no authorization")
        if path == "/v1/workspaces/customer-id/query":
            self.queries.append(request.body)
            names = ("repository", "jobs", "minutes", "vcpuHours")
            columns = [{"name": name, "type": "dynamic"} for name in names]
            return Reply(
                200, {"tables": [{"name": "t", "columns": columns, "rows": self.log_rows}]}
            )
        if path.startswith("/operations"):
            return self._operation(path.removeprefix("/operations"))
        assert request.query["api-version"]
        if not path.startswith(f"/subscriptions/{SUBSCRIPTION}/"):
            return _error(404, "SubscriptionNotFound", "The subscription could not be found")
        if path == _group_of(path) and request.method == "PUT":
            self.groups[path] = request.body
        if _group_of(path) not in self.groups:
            return _error(404, "ResourceGroupNotFound")
        if path == _group_of(path):
            return Reply(200, self.groups[path])
        if match := re.fullmatch(r"(.*/deploymentstacks/[^/]+)/?(.*)", path):
            return self._stack(request, *match.groups())
        if path.removesuffix("/executions") not in self.resources:
            return _error(404, "ResourceNotFound")
        if path.endswith("/executions"):
            return Reply(200, {"value": self.executions.get(path.removesuffix("/executions"), [])})
        if request.method == "DELETE":
            del self.resources[path]
            return Reply(204)
        assert request.method == "GET"
        return Reply(200, self.resources[path])

    def _stack(self, request, path, action):
        if request.body and contracts.are_at_hand():
            head = {"type": "Microsoft.Resources/deploymentStacks", "name": "stack"}
            whole = head | {"apiVersion": request.query["api-version"]} | request.body
            assert contracts.resource_problems(whole) == []
            assert contracts.template_problems(request.body["properties"]["template"]) == []
        follow = {"Azure-AsyncOperation": f"{self.url}/operations{path}"}
        if action == "validate":
            return _error(400, "InvalidTemplate", self.invalid) if self.invalid else Reply(200, {})
        if request.method == "PUT":
            before = self.stacks.get(path, {"properties": {}})["properties"]
            assert before.get("provisioningState") != "deploying", "two deployments at once"
            assert request.body["properties"]["actionOnUnmanage"]["resources"] == "delete"
            self.templates[path] = request.body["properties"]["template"]
            self.stacks[path] = {
                "id": path,
                "tags": request.body["tags"],
                "systemData": {"lastModifiedBy": "ops", "lastModifiedAt": "2030-01-01T00:00:00Z"},
                "properties": {
                    "provisioningState": "deploying",
                    "resources": before.get("resources", []),
                },
            }
            return Reply(201, self.stacks[path], follow)
        if path not in self.stacks:
            return _error(404, "DeploymentStackNotFound")
        if action == "exporttemplate":
            return Reply(200, {"template": self.templates[path]})
        if request.method == "DELETE":
            held = self.stacks.pop(path)["properties"]["resources"]
            for one in held if request.query.get("unmanageAction.Resources") == "delete" else ():
                self.resources.pop(one["id"].lower(), None)
            return Reply(202, None, follow)
        return Reply(200, self.stacks[path])

    def _operation(self, path):
        if path not in self.stacks:
            return Reply(200, {"status": "succeeded"})
        if not self.hold:
            self.finish()
        state = self.stacks[path]["properties"]
        return Reply(200, {"status": state["provisioningState"], "error": state.get("error")})

    def finish(self):
        """Ends the running deployments."""
        with self.lock:
            for path, stack in self.stacks.items():
                if stack["properties"]["provisioningState"] == "deploying":
                    self._deploy(path, stack["properties"])

    def _deploy(self, path, state):
        made, before = [], [one["id"] for one in state["resources"]]
        try:
            self._carry_out(_group_of(path), self.templates[path], made)
        except DeploymentError as failure:
            made = list(dict.fromkeys(before + made))
            state["provisioningState"] = "failed"
            state["error"] = {
                "code": "DeploymentFailed",
                "message": "-",
                "details": [failure.error],
            }
            state["failedResources"] = [{"id": failure.resource_id, "error": failure.error}]
        else:
            for gone in set(before) - set(made):
                self.resources.pop(gone.lower(), None)
            state["provisioningState"] = "succeeded"
            state["outputs"] = self._evaluated(self.templates[path]["outputs"])
        state["resources"] = [{"id": one, "status": "managed"} for one in made]

    def _carry_out(self, group, template, made):
        waiting, done = list(template["resources"]), set()
        while waiting:
            # The last that is ready, so that a missing dependsOn shows.
            body = [it for it in waiting if {*map(str.lower, it.get("dependsOn", ()))} <= done][-1]
            waiting.remove(body)
            if body["type"] == "Microsoft.Resources/deployments":
                there = "/subscriptions/{subscriptionId}/resourcegroups/{resourceGroup}".format(
                    **body
                )
                self._carry_out(there, body["properties"]["template"], made)
            else:
                self._put(_id_of(group, body), body)
                made.append(_id_of(group, body))
            done |= {body["name"].lower(), _id_of(group, body).lower()}

    def _put(self, resource_id, body):
        if self.failures and self.failures[0][0].lower() == resource_id.lower():
            raise DeploymentError(resource_id, *self.failures.pop(0)[1:])
        for other in re.findall(r'"(/subscriptions/[^"]+/ci-[^"/]+)"', json.dumps(body)):
            assert self.get(other), f"{resource_id} was made before {other}"
        new = self._evaluated({key: value for key, value in body.items() if key != "dependsOn"})
        properties = new.setdefault("properties", {})
        old = copy.deepcopy(self.get(resource_id) or {}).get("properties", {})
        if body["type"].endswith("userAssignedIdentities"):
            self._principals += 1
            properties["principalId"] = old.get("principalId", f"principal-{self._principals}")
        if old.get("principalId") not in (None, properties.get("principalId")):
            raise DeploymentError(resource_id, "RoleAssignmentUpdateNotPermitted", "Not allowed")
        if body["type"].endswith("workspaces"):
            properties["customerId"] = "customer-id"
        if "location" in new:
            new["location"] = _REGIONS.get(new["location"], new["location"])
            properties["provisioningState"] = "Succeeded"
        self.resources[resource_id.lower()] = new | {"id": resource_id}

    def _evaluated(self, node):
        if isinstance(node, dict):
            return {key: self._evaluated(value) for key, value in node.items()}
        if isinstance(node, list):
            return list(map(self._evaluated, node))
        if not (isinstance(node, str) and node.startswith("[") and node.endswith("]")):
            return node
        if node.startswith("[["):
            return node[1:]
        if match := re.fullmatch(r"\[json\('([^']*)'\)\]", node):
            return json.loads(match[1])
        match = re.fullmatch(r"\[reference\('([^']*)', '[-\d]+'\)\.(\w+)\]", node)
        assert match, f"text was left to be read as code: {node}"
        return self.get(match[1])["properties"][match[2]]
