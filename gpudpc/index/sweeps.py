"""Radius searches for an index that has no tree: every query meets every point, tile by tile."""

from collections.abc import Iterator

import numpy as np

from gpudpc.backend import Array, Profile
from gpudpc.index.base import Index

_BLOCK = 2048  # points to a tile; fixed, so that the order of a sum does not follow the budget
_ENTRY_BYTES = 32
_PAIR_BYTES = 96


class SweepingIndex(Index):
    """Answers the radius searches from `distances` alone."""

    def _tiles(self, own: Array, reach: float) -> Iterator[tuple[Array, Array, Array]]:
        """Yield a block's positions, the distances to it, and which are others within reach."""
        for start in range(0, self.size, _BLOCK):
            block = self.backend.xp.arange(start, min(start + _BLOCK, self.size), dtype=np.int32)
            tile = self.distances(own, block)
            yield block, tile, (tile < reach) & (own[:, None] != block)

    def _radius_sum(
        self, own: Array, weights: Array, reach: float, profile: Profile, radius: float
    ) -> Array:
        xp = self.backend.xp
        sums = xp.zeros(len(own))
        step = self.backend.batch_size(_ENTRY_BYTES * min(self.size, _BLOCK))

        def add(start: int) -> None:
            for block, tile, inside in self._tiles(own[start : start + step], reach):
                terms = inside * weights[block]
                if profile != "cutoff":
                    tile = xp.minimum(tile, reach, out=tile)
                    tile /= radius
                    terms *= xp.exp(-tile * tile) if profile == "gaussian" else 1.0 - tile
                sums[start : start + step] += terms.sum(axis=1)

        self.backend.map(add, range(0, len(own), step))
        return sums

    def within(self, queries: Array, radius: float) -> Iterator[tuple[Array, Array, Array]]:
        backend, xp = self.backend, self.backend.xp
        own = backend.asarray(queries, np.int32)
        most_pairs = backend.batch_size(_PAIR_BYTES)
        start, step = 0, backend.batch_size(_ENTRY_BYTES * min(self.size, _BLOCK))
        while start < len(own):
            found, n_pairs = [], 0
            for block, tile, inside in self._tiles(own[start : start + step], radius):
                places, columns = xp.nonzero(inside)
                found.append((places.astype(np.int32) + start, block[columns], tile[inside]))
                n_pairs += len(places)
                if n_pairs > most_pairs and step > 1:
                    step //= 2  # too many pairs for one batch: take fewer queries from here on
                    break
            else:
                places, positions, distances = map(xp.concatenate, zip(*found, strict=True))
                order = xp.argsort(places, kind="stable")
                yield places[order], positions[order], distances[order]
                start += step
