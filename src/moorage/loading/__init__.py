"""From files to validated manifests."""

from moorage.loading.loader import Loaded, Source, load

__all__ = ["Loaded", "Source", "load"]
