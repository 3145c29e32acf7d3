"""Searches over a set of points: a tree in few dimensions, and tiles in many."""

from gpudpc.index.base import Index, Neighbors

__all__ = ["Index", "Neighbors"]
