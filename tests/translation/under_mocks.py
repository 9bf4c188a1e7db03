"""Runs a Pulumi program under Pulumi's mock runtime, and collects what it registers."""

import asyncio
import contextvars
from dataclasses import dataclass, field

import pulumi
from pulumi.runtime import mocks, rpc
from pulumi.runtime.stack import run_pulumi_func

PASSWORD = "generated-by-the-mock"


@dataclass
class Registered:
    type: str
    name: str
    inputs: dict
    request: object

    @property
    def depends_on(self):
        return {urn.rpartition("::")[2] for urn in self.request.dependencies}


@dataclass
class Stack:
    resources: list = field(default_factory=list)
    exports: dict = field(default_factory=dict)

    def named(self, name):
        (only,) = (item for item in self.resources if item.name == name)
        return only


def plain(value):
    """Without the wrappers that mark secrets."""
    if isinstance(value, dict):
        return (
            plain(value["value"])
            if rpc.is_rpc_secret(value)
            else {key: plain(item) for key, item in value.items()}
        )
    if isinstance(value, list):
        return [plain(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


@dataclass
class _Mocks(mocks.Mocks):
    live: dict

    def new_resource(self, args):
        if args.resource_id:
            return args.resource_id, {"data": self.live[args.resource_id]["data"]}
        state = dict(args.inputs)
        if args.typ.endswith("RandomPassword"):
            state["result"] = PASSWORD
        return f"{args.name}-id", state

    def call(self, args):
        return {}, []


def run(program, config=None, live=None, registered=None):
    """`live` has the Secrets that it may read, by id. `registered` fills also if it fails."""
    stack = Stack([] if registered is None else registered)

    class Monitor(mocks.MockMonitor):
        def RegisterResource(self, request):
            stack.resources.append(
                Registered(
                    request.type, request.name, rpc.deserialize_properties(request.object), request
                )
            )
            return super().RegisterResource(request)

    def collect():
        program()
        for key, value in pulumi.runtime.get_root_resource().outputs.items():
            pulumi.Output.from_input(value).apply(
                lambda known, key=key: stack.exports.update({key: known})
            )

    async def main():
        pulumi.runtime.settings.set_root_resource(None)
        pulumi.runtime.set_mocks(_Mocks(live), preview=False, monitor=Monitor(_Mocks(live)))
        pulumi.runtime.set_all_config(config or {})
        await run_pulumi_func(collect)

    contextvars.Context().run(asyncio.run, main())
    return stack
