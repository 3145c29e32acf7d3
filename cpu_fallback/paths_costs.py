"""The compiled form of `Paths.costs`, which runs up to `WIDTH` searches side by side.

Searches from one group cover nearly the same points, so they share a plain queue: a point enters
it again whenever any of its distances falls. Each point that is taken in gets a row of distances.

A ball that holds all the goals would hold much else, above all in many dimensions. So a search
first takes in the points up to some level, which gives each goal j a path of length U(j). A point v
beyond can only be on a shorter path if U(j) - g(v, j) is above the level, and a search back from
the goals takes in those. The shortest paths among the points taken in are then the true ones.
"""

import math
from typing import Any

import numpy as np

from cpu_fallback.heap import pop, push
from cpu_fallback.jit import helper, jit
from cpu_fallback.paths_lanes import WIDTH, copy_row, largest_gap, least_fall, relax
from cpu_fallback.paths_search import BUDGET

Array = Any

# The rows of `rows` and `back`: what a new row starts as, where edges to points with no row lead,
# each search's level, and then the points, the goals' members first.
# They are NumPy integers because Numba would compile a function again for each Python literal.
_ROLES: Array = np.arange(4, dtype=np.int64)
_BLANK, _SINK, _LEVEL, FIRST_ROW = _ROLES

_SERIES_BELOW = 1 / 64  # above this, 1 - exp(-x) loses at most 6 bits
# These set only the speed. The level starts at a few edges, and rises towards the mean U.
_FIRST_LEVEL = 2.2
_SHORT_RADIUS = 5.0
_GROWTH = 1.6
_ENOUGH = 0.75
_PATIENCE = 50  # work for each row, after which the plain queue gives way to a heap


@helper
def _row_at(scratch: Any, rows: Array, point: int, is_near: bool, n_rows: int) -> tuple[Any, int]:
    """Return a point's row and the number of rows. One with none gets one if near, or the sink."""
    row_of, points, _, queued, _, _, _ = scratch
    row = np.uint32(row_of[np.uint32(point)])
    if (row == 0) & is_near:
        row = np.uint32(n_rows)
        n_rows += 1
        row_of[np.uint32(point)], points[row], queued[row] = row, point, 0
        copy_row(rows, _BLANK, row)
    return max(row, np.uint32(_SINK)), n_rows


@helper
def _spread_in_order(
    graph: Any, scratch: Any, rows: Array, n_rows: int, work: int, stopped: Array
) -> tuple[int, int]:
    """Finish `_spread` with a heap, in which a row waits by the least of its fallen values.

    It then comes up at most once for each column. In a plain queue, edges of very unequal lengths
    can bring it up hundreds of times.
    """
    _, points, items, place, _, _, keys = scratch
    offsets, targets, lengths = graph
    size = np.int64(0)
    for first in range(FIRST_ROW, n_rows):
        if place[first]:
            place[first] = 0
            size = push(keys, items, place, size, np.uint32(first), -math.inf)
    while size and not stopped[0]:
        row = np.uint32(items[1])
        size = pop(keys, items, place, size)
        point, room = np.uint64(points[row]), largest_gap(rows, _LEVEL, row)
        work += 8
        for edge in range(np.uint64(offsets[point]), np.uint64(offsets[point + np.uint64(1)])):
            other, n_rows = _row_at(scratch, rows, targets[edge], lengths[edge] <= room, n_rows)
            key = least_fall(rows, row, other, lengths[edge])
            if key < math.inf and other != _SINK:
                relax(rows, row, other, lengths[edge])
                if place[other] == 0 or key < keys[place[other]]:
                    size = push(keys, items, place, size, other, key)
            work += 1
    return n_rows, work


@helper
def _spread(
    graph: Any, scratch: Any, rows: Array, start: int, stop: int, n_rows: int, stopped: Array
) -> tuple[int, int]:
    """Relax the edges between rows, from a range of them, and take in points up to the level.

    Returns the number of rows, and the work done.
    """
    _, points, ring, queued, _, _, _ = scratch
    offsets, targets, lengths = graph
    head = tail = work = 0
    for first in range(start, stop):
        ring[tail], queued[first] = first, 1
        tail += 1
    while head != tail and not stopped[0]:
        if work > _PATIENCE * n_rows:
            return _spread_in_order(graph, scratch, rows, n_rows, work, stopped)
        row = np.uint32(ring[np.uint64(head)])
        head = head + 1 if head + 1 < len(ring) else 0
        queued[row], point, room = 0, np.uint64(points[row]), largest_gap(rows, _LEVEL, row)
        work += 2
        for edge in range(np.uint64(offsets[point]), np.uint64(offsets[point + np.uint64(1)])):
            other, n_rows = _row_at(scratch, rows, targets[edge], lengths[edge] <= room, n_rows)
            # No branch from here on: the sink always counts as queued.
            enters = relax(rows, row, other, lengths[edge]) & (queued[other] == 0)
            ring[np.uint64(tail)] = other
            queued[other] += enters
            tail += enters
            tail = tail if tail < len(ring) else 0
            work += 1
    return n_rows, work


@helper
def _raise_levels(rows: Array, n_columns: int, goals_end: int) -> bool:
    """Raise each level that is well below its mean U; slowly, while some goal has no path."""
    raised = False
    for column in range(n_columns):
        total = farthest = 0.0
        for row in range(FIRST_ROW, goals_end):
            total, farthest = total + rows[row, column], max(farthest, rows[row, column])
        mean, level = total / (goals_end - FIRST_ROW), rows[_LEVEL, column]
        if level < _ENOUGH * mean:
            slowly = level > 0 and farthest == rows[_BLANK, column]
            rows[_LEVEL, column], raised = min(mean, level * _GROWTH) if slowly else mean, True
    return raised


@helper
def _turn_back(rows: Array, back: Array, n_columns: int, goals_end: int, n_rows: int) -> None:
    """Set up the search from the goals, in negated values, and end the growth of the other."""
    for column in range(WIDTH):
        level = -rows[_LEVEL, column] if column < n_columns else -math.inf
        back[_BLANK, column] = level if column < n_columns else 0.0
        back[_LEVEL, column], rows[_LEVEL, column] = level, -math.inf
    for row in range(FIRST_ROW, n_rows):
        copy_row(back, _BLANK, row)
    for row in range(FIRST_ROW, goals_end):
        for column in range(n_columns):
            back[row, column] = -rows[row, column]


@helper
def _search(
    graph: Any,
    scratch: Any,
    n_columns: int,
    goals_end: int,
    n_rows: int,
    level: float,
    whole: bool,
    stopped: Array,
) -> tuple[int, int]:
    """Find the distances in the goals' rows; return the number of rows, and the work done."""
    rows, back = scratch[4], scratch[5]
    for column in range(WIDTH):
        rows[_LEVEL, column] = level if column < n_columns else -math.inf
    # One call of `_spread` serves all three stages, because each is compiled in full.
    values, start, stop, stage, work = rows, goals_end, n_rows, 0, 0
    while True:
        n_known = n_rows
        n_rows, spent = _spread(graph, scratch, values, start, stop, n_rows, stopped)
        start, work = FIRST_ROW, work + spent
        if whole or stage == 2:
            return n_rows, work
        if stage == 1:
            for row in range(n_known, n_rows):
                copy_row(rows, _BLANK, row)
            values, stop, stage = rows, n_known, 2
        elif _raise_levels(rows, n_columns, goals_end):
            stop = n_rows
        else:
            _turn_back(rows, back, n_columns, goals_end, n_rows)
            values, stop, stage = back, goals_end, 1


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
    stopped: Array,
) -> int:
    """Run the searches `bundles[i]:bundles[i + 1]` together; return the first i not done."""
    row_of, points, _, queued, rows, _, _ = scratch
    offsets, _, lengths = graph
    labels, group_offsets, members, shares = groups
    queued[_SINK] = 1
    begin, end, radius, first, out_offsets, all_goals, rough = sweeps
    work = 0
    while start < stop and work < BUDGET and not stopped[0]:
        lead, n_columns = bundles[start], bundles[start + 1] - bundles[start]
        goals = all_goals[first[lead] : first[lead] + out_offsets[lead + 1] - out_offsets[lead]]
        for column in range(WIDTH):
            rows[_BLANK, column] = radius[lead]
        source = members[begin[lead]]
        n_rows = goals_end = FIRST_ROW
        for i in range(len(goals) + 1):
            goals_end, group = n_rows, goals[i] if i < len(goals) else labels[source]
            for member in members[group_offsets[group] : group_offsets[group + 1]]:
                row_of[member], points[n_rows], queued[n_rows] = n_rows, member, 0
                copy_row(rows, _BLANK, n_rows)
                n_rows += 1
        for column in range(n_columns):
            for member in members[begin[lead + column] : end[lead + column]]:
                rows[row_of[member], column] = 0.0
        edge = lengths[offsets[source + 1] - 1] if offsets[source + 1] > offsets[source] else 0.0
        # A short search, or one from many points, takes in its whole ball at once.
        whole = rough or end[lead] - begin[lead] > 1 or radius[lead] <= _SHORT_RADIUS * edge
        level = -math.inf if rough else radius[lead] if whole else _FIRST_LEVEL * edge
        n_rows, spent = _search(graph, scratch, n_columns, goals_end, n_rows, level, whole, stopped)

        row = FIRST_ROW
        for i, goal in enumerate(goals):
            goal_shares = shares[group_offsets[goal] : group_offsets[goal + 1]]
            for column in range(n_columns):
                out[out_offsets[lead + column] + i] = _cost(rows, column, row, goal_shares)
            row += len(goal_shares)
        for row in range(FIRST_ROW, n_rows):
            row_of[points[row]] = 0
        work += spent + goals_end * WIDTH
        start += 1
    return stop if stopped[0] else start
