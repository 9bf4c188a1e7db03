"""Blueprints as native Pulumi resources, and an engine that drives Pulumi."""

from importlib.util import find_spec

from moorage.errors import MoorageError


def require_sdks() -> None:
    if not all(map(find_spec, ("pulumi", "pulumi_kubernetes", "pulumi_random"))):
        raise MoorageError(
            "this needs moorage's pulumi extra. Run `pip install '.[pulumi]'` in moorage's "
            "checkout, or deploy without Pulumi with --engine kube"
        )
