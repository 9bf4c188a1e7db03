"""An embedded Kubernetes control plane with no nodes: objects are stored, and nothing runs."""

from moorage.sandbox.lifecycle import Sandbox

__all__ = ["Sandbox"]
