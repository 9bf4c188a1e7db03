"""Runs a component's rules on objects, with no cluster: state in, findings out."""

from datetime import UTC, datetime

from moorage.base.objects import Ref, matching
from moorage.blueprint import Hazard, Scene
from moorage.engines.base import Options
from moorage.engines.kube.review import rules
from tests.support.manifests import blueprint, planned


class StaticCluster:
    NOW = datetime(2026, 1, 2, tzinfo=UTC)

    def __init__(self, objects=(), log="", objection=""):
        self.objects, self._log, self._objection = list(objects), log, objection

    def now(self):
        return self.NOW.timestamp()

    def log(self, pod, container):
        return self._log

    def objection(self, obj):
        return self._objection

    def find(self, query):
        return matching(self.objects, [query])


def findings(before, after, *, cluster=(), objects_of=planned, live=None, **scene):
    """From one manifest to another, or with `after=None` to nothing.

    `live` replaces the objects of `before`. Pass `objects_of=rendered` for rules on chart objects.
    """

    def own(document):
        return (
            [obj for obj in objects_of(document) if obj["kind"] != "Namespace"] if document else []
        )

    live, desired = own(before) if live is None else live, own(after)
    view = StaticCluster([*live, *cluster])
    deleted = [
        obj
        for obj in live
        if Ref.of(obj) not in set(map(Ref.of, desired))
        and obj["kind"] != "CustomResourceDefinition"
    ]
    full = Scene(live=live, desired=desired, cluster=view, destroying=after is None, **scene)
    return rules.findings(blueprint(after or before), full, deleted, Options(writing=True))


def hazards(before, after, **options):
    """The names alone."""
    return sorted(
        {item.name for item in findings(before, after, **options) if isinstance(item, Hazard)}
    )
