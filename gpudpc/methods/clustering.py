"""What every method returns, and how they all rank points."""

from typing import NamedTuple

import numpy as np

from gpudpc.backend import Array, Backend
from gpudpc.backend.runs import by_batch

# Sums and exp differ between backends in the last few of float64's 52 bits.
_NOISY_BITS = 16


class Clustering(NamedTuple):
    """A method's result. Arrays of length n follow the index's positions."""

    labels: Array  # (n,) int32: 0..k-1 in any order, or -1 for noise
    peaks: Array  # (k,) the position of each label's peak, which carries that label
    density: Array  # (n,)
    delta: Array | None = None  # (n,)
    halo: Array | None = None  # (n,) bool
    radius: float | None = None
    # For a model that marks noise: a new row is noise if it is this far or farther from its
    # nearest point. One positive distance, or (n,) of them.
    reach: Array | float | None = None


def rounded(backend: Backend, values: Array) -> Array:
    """Round float64 values to 36 bits, so that rounding error does not break a true tie."""
    bits = backend.asarray(values + 0.0, np.float64).view(np.int64)
    bits += 1 << (_NOISY_BITS - 1)
    bits &= -(1 << _NOISY_BITS)
    return bits.view(np.float64)


def falling_order(backend: Backend, values: Array, ties: Array) -> Array:
    """Return the int32 places of `values` from the largest down, after rounding.

    Equal values go by rising `ties`, which are distinct and not negative. A point's rank is
    `inverse(backend, falling_order(backend, density, index.ids))`.
    """
    keys = backend.xp.empty((len(values), 2))

    def fill(part: slice) -> None:
        keys[part, 0], keys[part, 1] = -rounded(backend, values[part]), ties[part]

    by_batch(backend, keys.shape, fill)
    return backend.distinct_rows(keys)[0]


def peak_places(backend: Backend, peaks: Array, parents: Array) -> Array:
    """Return the place in `peaks` of the point, its own parent, that each point leads to."""
    places = backend.xp.empty(len(parents), np.int32)
    places[peaks] = backend.xp.arange(len(peaks), dtype=np.int32)
    return backend.xp.take(places, backend.roots(parents))
