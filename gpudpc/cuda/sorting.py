"""Order rows lexicographically, or as a k-d tree, with a few radix sorts."""

import cupy
import numpy as np

from gpudpc.backend.core import Array
from gpudpc.cuda.launcher import launch
from gpudpc.cuda.tree import LEAF, leaf_count


def distinct_rows(rows: Array) -> tuple[Array, Array]:
    """Return the first row of each group of equal rows, in their order, and each row's group.

    After a sort by the first column, each round splits all groups around a row of their own, as
    quicksort would. So wide rows that agree in most columns need few rounds too.
    """
    n, d = rows.shape
    keys = _column_keys(rows, 0)
    order = cupy.argsort(keys).astype(np.int32)
    is_first = _changes(keys[order])
    while True:
        starts, groups = cupy.flatnonzero(is_first), cupy.cumsum(is_first, dtype=np.int32) - 1
        major, minor, differs = cupy.empty(n, np.int64), keys, cupy.zeros(1, np.bool_)
        grouping = (order, groups, starts, len(starts))
        launch("sorting.refining_keys", n, rows, n, d, *grouping, major, minor, differs)
        if not differs[0]:
            break
        moves = cupy.argsort(minor)
        moves = moves[cupy.argsort(major[moves])]
        order, is_first = order[moves], _changes(major[moves]) | _changes(minor[moves])
    group_of_row = cupy.empty(n, np.int32)
    group_of_row[order] = groups
    return order[starts], group_of_row


def tree_order(points: Array) -> Array:
    """Return the permutation in which every aligned run of 16 · 2^j places is a k-d tree's node.

    The points are sorted once by each column. Each level then only splits those lists.
    """
    n, d = points.shape
    lists, split = cupy.empty((d, n), np.int32), cupy.empty((d, n), np.int32)
    for column in range(d):
        lists[column] = cupy.argsort(_column_keys(points, column))
    goes_right, marks = cupy.empty(n, np.bool_), cupy.empty(d * n, np.uint32)
    width = LEAF * leaf_count(n)
    while width > LEAF:
        launch("tree_order.choose_sides", n, points, n, d, lists, width, goes_right)
        launch("tree_order.mark_sides", d * n, lists, d * n, goes_right, marks)
        counts = cupy.cumsum(marks, dtype=np.uint32)
        launch("tree_order.split_runs", d * n, lists, n, d * n, width, counts, split)
        lists, split, width = split, lists, width // 2
    return lists[0].copy()


def _column_keys(rows: Array, column: int) -> Array:
    """Return integers that sort as the column does, with -0.0 equal to 0.0."""
    keys = cupy.empty(len(rows), np.int64)
    launch("sorting.column_keys", len(rows), rows, *rows.shape, column, keys)
    return keys


def _changes(values: Array) -> Array:
    changes = cupy.ones(len(values), np.bool_)
    changes[1:] = values[1:] != values[:-1]
    return changes
