"""A node for the sandbox, which runs each container as a local process.

It honours commands, variables, volumes, users, probes, init containers and restart policies, and
reports what really happened. It differs from a kubelet in these ways:

- All pods share one loopback interface, where each has an address. So `0.0.0.0` in a ConfigMap's
  file and `127.0.0.1` in a probe's command become that address.
- NetworkPolicies are not enforced. `policies.admits` says what they would let through.
- Placement, resources and lifecycle hooks are ignored, and no account's token is mounted.
- A container's user owns every file. All is read-only but /tmp and the writable volumes.
- Probes are repeated, and containers restarted, sooner.
- Only an ephemeral volume fills up at the size of its claim.
- The API serves logs as they stand, without following them, and no exec: use `Node.exec`.
"""
