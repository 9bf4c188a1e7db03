"""One cluster, with all that the engine's steps need to work on it."""

from __future__ import annotations

from dataclasses import dataclass

from moorage.charts.rendering import Renderer
from moorage.engines.kube.client import Client


@dataclass(frozen=True)
class Cluster:
    client: Client
    renderer: Renderer
    sandbox: bool
    """No nodes and no operators: nothing to wait for, and nothing that clears finalizers."""

    @property
    def description(self) -> str:
        connection = self.client.transport.connection
        name = "the sandbox" if self.sandbox else f"context {connection.context}"
        return f"{name} ({connection.server})"
