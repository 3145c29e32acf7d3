"""Sums and minima by group. Groups often come in long runs, on which `ufunc.at` is slow."""

import numpy as np

from cpu_fallback.jit import jit


@jit
def add(values: np.ndarray, groups: np.ndarray, sums: np.ndarray) -> None:
    """Add each value to its group's sum, from the first to the last."""
    last, total = 0, sums[0]
    for i in range(len(values)):
        if groups[i] != last:
            sums[last] = total
            last = groups[i]
            total = sums[last]
        total += values[i]
    sums[last] = total


@jit
def lower(values: np.ndarray, groups: np.ndarray, least: np.ndarray) -> None:
    """Lower each group's entry to its values."""
    for i in range(len(values)):
        if values[i] < least[groups[i]]:
            least[groups[i]] = values[i]
