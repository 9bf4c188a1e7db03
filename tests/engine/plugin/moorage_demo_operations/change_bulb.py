"""An operation of a third party's kind, with one step of each type that needs no bucket."""

from moorage import kit


class ChangeBulb(kit.Model):
    """Takes the old bulb out, and turns the lamp on again."""

    watts: int
    """Of the new one."""
    reinstall: bool = False
    shop: str = ""


def steps(manifest, params, situation):
    def find(name):
        return situation.cluster.find(kit.Query("v1", "ConfigMap", manifest.namespace, name))

    lamp = kit.Ref("v1", "ConfigMap", "lamp", manifest.namespace)
    if not find("lamp") and not situation.started:
        raise kit.MoorageError("there is no lamp")
    yield kit.PatchObject("turn it off", lamp, {"data": {"on": "no"}})
    for bulb in find("bulb"):
        loss = kit.Hazard("lose-bulb", "the old bulb would be thrown away")
        ref, uid = kit.Ref.of(bulb), bulb["metadata"]["uid"]
        yield kit.DeleteObject("take the bulb out", ref, uid, hazards=(loss,))
    if params.reinstall:
        yield kit.RemoveInstallation("take it down")
        yield kit.ApplyManifest("put it up")
    yield kit.PatchObject("turn it on", lamp, {"data": {"on": "yes", "watts": str(params.watts)}})
    yield kit.Await("it shines", lambda cluster: kit.Health("ready"))


OPERATION = kit.Operation(name="change-bulb", params=ChangeBulb, steps=steps)
