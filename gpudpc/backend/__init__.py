"""The Backend protocol, and the switch that picks an implementation of it."""

from gpudpc.backend.core import Array, Backend, Profile, Search, Tree, on_device

__all__ = ["Array", "Backend", "Profile", "Search", "Tree", "on_device"]
