"""The compiled form of `Paths.costs`, which runs up to `WIDTH` searches side by side.

Searches from one group cover nearly the same points, so they share a plain queue: a point enters
it again whenever any of its distances falls. Row 0 of `rows` holds each search's bound, and the
other rows belong to the points met, the goals' members first.
"""

import math
from typing import Any

import numpy as np

from cpu_fallback.jit import helper, jit
from cpu_fallback.paths_lanes import WIDTH, copy_row, largest_gap, relax
from cpu_fallback.paths_search import BUDGET

Array = Any

_SERIES_BELOW = 1 / 64  # above this, 1 - exp(-x) loses at most 6 bits


@helper
def _tighten(rows: Array, n_goal_rows: int) -> None:
    """Set each search's bound to the distance of its farthest goal so far."""
    for column in range(WIDTH):
        rows[0, column] = 0.0
    for row in range(1, n_goal_rows + 1):
        for column in range(WIDTH):
            rows[0, column] = max(rows[0, column], rows[row, column])


@helper
def _search(graph: Any, scratch: Any, n_goal_rows: int, n_rows: int) -> tuple[int, int]:
    """Search from the rows after the goals'; return the number of rows, and the work done.

    The first pass keeps to the rows that exist, which is quick and mostly gives a tight bound.
    """
    row_of, points, ring, queued, rows = scratch
    offsets, targets, lengths = graph
    work = 0
    for grows in range(2):
        head = tail = 0
        for row in range(1 if grows else n_goal_rows + 1, n_rows):
            ring[tail], queued[row] = row, 1
            tail += 1
        next_tightening = work
        while head != tail:
            if grows and work >= next_tightening:
                _tighten(rows, n_goal_rows)
                next_tightening = work + 4 * n_goal_rows
            row = ring[np.uint64(head)]
            head = head + 1 if head + 1 < len(ring) else 0
            queued[np.uint32(row)], room = 0, largest_gap(rows, 0, row)
            point = np.uint64(points[np.uint32(row)])
            work += 2
            for edge in range(np.uint64(offsets[point]), np.uint64(offsets[point + np.uint64(1)])):
                if lengths[edge] > room:
                    break
                target = np.uint32(targets[edge])
                other = np.uint32(row_of[target])
                if other == 0:
                    if not grows:
                        continue
                    other = np.uint32(n_rows)
                    n_rows += 1
                    row_of[target], points[other], queued[other] = other, target, 0
                    copy_row(rows, 0, other)
                enters = relax(rows, row, other, lengths[edge]) & (queued[other] == 0)
                ring[np.uint64(tail)] = other
                queued[other] += enters
                tail += enters
                tail = tail if tail < len(ring) else 0
                work += 1
    return n_rows, work


@helper
def _cost(rows: Array, column: int, first_row: int, shares: Array) -> float:
    """Return -log of the mean of exp(-g²) over consecutive rows, one for each share."""
    low = math.inf
    for i in range(len(shares)):
        low = min(low, rows[first_row + i, column])
    kept = lost = 0.0
    for i in range(len(shares)):
        g = rows[first_row + i, column]
        x = (g - low) * (g + low)
        if x < _SERIES_BELOW:
            series = 1 / 24 - x * (1 / 120 - x * (1 / 720 - x * (1 / 5040)))
            loss = x * (1 - x * (1 / 2 - x * (1 / 6 - x * series)))
            term = 1 - loss
        else:
            term = math.exp(-x)
            loss = 1 - term
        kept += shares[i] * term
        lost += shares[i] * loss
    return low * low - (math.log1p(-lost) if lost < 0.5 else math.log(kept))


@jit
def costs(
    start: int,
    stop: int,
    scratch: Any,
    graph: Any,
    groups: Any,
    sweeps: Any,
    bundles: Array,
    out: Array,
) -> int:
    """Run the searches `bundles[i]:bundles[i + 1]` together; return the first i not done."""
    row_of, points, _, queued, rows = scratch
    labels, group_offsets, members, shares = groups
    begin, end, radius, first, out_offsets, all_goals = sweeps
    work = 0
    while start < stop and work < BUDGET:
        lead, n_columns = bundles[start], bundles[start + 1] - bundles[start]
        goals = all_goals[first[lead] : first[lead] + out_offsets[lead + 1] - out_offsets[lead]]
        for column in range(WIDTH):
            rows[0, column] = radius[lead] if column < n_columns else 0.0
        n_rows = 1
        for goal in goals:
            for member in members[group_offsets[goal] : group_offsets[goal + 1]]:
                row_of[member], points[n_rows], queued[n_rows] = n_rows, member, 0
                copy_row(rows, 0, n_rows)
                n_rows += 1
        n_goal_rows, own = n_rows - 1, labels[members[begin[lead]]]
        for member in members[group_offsets[own] : group_offsets[own + 1]]:
            row_of[member], points[n_rows] = n_rows, member
            copy_row(rows, 0, n_rows)
            n_rows += 1
        for column in range(n_columns):
            for member in members[begin[lead + column] : end[lead + column]]:
                rows[row_of[member], column] = 0.0
        n_rows, spent = _search(graph, scratch, n_goal_rows, n_rows)

        row = 1
        for i, goal in enumerate(goals):
            goal_shares = shares[group_offsets[goal] : group_offsets[goal + 1]]
            for column in range(n_columns):
                out[out_offsets[lead + column] + i] = _cost(rows, column, row, goal_shares)
            row += len(goal_shares)
        for row in range(1, n_rows):
            row_of[points[row]] = 0
        work += spent + n_goal_rows * WIDTH
        start += 1
    return start
