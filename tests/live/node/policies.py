"""What a network that enforces NetworkPolicies would let into a pod."""

from moorage.base.objects import labels_of
from tests.live.node.network import port_number

_NAME = "kubernetes.io/metadata.name"


def _selects(selector, labels):
    expressions = selector.get("matchExpressions", ())
    assert all(one["operator"] == "In" for one in expressions), "only In is understood"
    return selector.get("matchLabels", {}).items() <= labels.items() and all(
        labels.get(one["key"]) in one["values"] for one in expressions
    )


def _is_from(rule, labels, namespace, home):
    def fits(peer):
        if "ipBlock" in peer:  # for addresses outside the cluster
            return False
        there = peer.get("namespaceSelector", {"matchLabels": {_NAME: home}})
        return _selects(there, {_NAME: namespace}) and _selects(peer.get("podSelector", {}), labels)

    return not rule.get("from") or any(map(fits, rule["from"]))


def admits(policies, pod, port, caller_labels, caller_namespace=None):
    """The policies and the pod (or its template) are of one namespace, by default the caller's."""
    home = policies[0]["metadata"]["namespace"] if policies else ""
    specs = [
        one["spec"] for one in policies if _selects(one["spec"]["podSelector"], labels_of(pod))
    ]
    containers = pod["spec"]["containers"]
    return not specs or any(
        _is_from(rule, caller_labels, caller_namespace or home, home)
        and (
            not rule.get("ports")
            or port in (port_number(containers, one["port"]) for one in rule["ports"])
        )
        for spec in specs
        for rule in spec.get("ingress", ())
    )
