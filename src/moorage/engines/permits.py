"""How a change gets past the admission policies of `export --guard`.

A permit is `HAZARD=VALUE`, in an annotation of the object. Each refusal names the one it lacks.
The kube engine adds it when asked, since it writes only what its own hazard rules have let through.
"""

from __future__ import annotations

import re

from moorage.base.objects import Json

ANNOTATION = "moorage.dev/allow"


def asked_for(refusal: str) -> str:
    """The permit that would get a request through. Empty if something else refused it."""
    found = re.search(rf"{re.escape(ANNOTATION)}=([-a-z]+=[^\s,\"]*)", refusal)
    return found[1] if found else ""


def as_patch(*permits: str) -> Json:
    return {"metadata": {"annotations": {ANNOTATION: ",".join(permits)}}} if permits else {}
