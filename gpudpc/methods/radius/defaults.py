"""The radius where the user gives none."""

import math
from typing import NamedTuple

import numpy as np

from gpudpc.backend import Array, Profile
from gpudpc.index import Index
from gpudpc.methods.radius.pairs import EXACT_POINTS, distance_quantile, few_columns

N_LISTED = 32
_PROBES = 1024


class Window(NamedTuple):
    """A radius, and the part of its sums that is taken."""

    radius: float
    reach: float | None = None  # only points nearer than this, if the profile goes farther
    n_listed: int = 0  # if not 0, only this many nearest points


def probes(index: Index, count: int) -> Array:
    """Return the positions of `count` ids that are spread evenly, or of all if there are fewer."""
    if index.size <= count:
        return index.positions()
    xp = index.backend.xp
    marks = (np.arange(count) + np.random.default_rng(0).random(count)) * (index.size / count)
    chosen = xp.zeros(index.size, np.bool_)
    chosen[index.backend.asarray(marks, np.int32)] = True
    return xp.flatnonzero(chosen[index.ids]).astype(np.int32)


def default_window(index: Index, profile: Profile) -> Window:
    """Choose DPC's radius. Needs two points."""
    xp = index.backend.xp
    if index.size <= EXACT_POINTS:
        others = index.size - 1
        quantile = min(max(0.02 * others, 8), 128, others) / others
        return Window(distance_quantile(index, xp.ones(index.size), quantile) or 1.0)
    lists = index.knn(128, probes(index, _PROBES)).distances
    if few_columns(index):
        reach = float(xp.median(lists[:, -1]))
        return Window(reach / 2, reach) if profile == "gaussian" else Window(reach)
    return Window(float(xp.median(lists[:, N_LISTED - 1])), n_listed=N_LISTED)


def default_core_window(index: Index) -> Window:
    """Choose DCM-DPC's radius. Needs two points."""
    xp = index.backend.xp
    k = min(128, math.ceil(math.sqrt(index.size) / 2))
    listed = index.size > EXACT_POINTS and not few_columns(index)
    lists = index.knn(N_LISTED // 2 if listed else k, probes(index, _PROBES)).distances
    radius = math.nextafter(float(xp.median(lists[:, -1])), math.inf)
    return Window(radius, n_listed=N_LISTED if listed else 0)
