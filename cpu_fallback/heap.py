"""A binary heap whose keys can fall.

`keys` and `items` hold it from place 1 on, and `place` has each item's place, or 0 for none.
"""

from typing import Any

import numpy as np

from cpu_fallback.jit import helper

Array = Any


@helper
def push(keys: Array, items: Array, place: Array, size: Any, item: Any, key: float) -> Any:
    """Queue an item or lower its key, and return the heap's size."""
    at = np.uint64(place[item])
    if at == 0:
        size += 1
        at = np.uint64(size)
    parent = at >> np.uint64(1)
    while parent > 0 and keys[parent] > key:
        keys[at], items[at] = keys[parent], items[parent]
        place[np.uint32(items[at])] = at
        at, parent = parent, parent >> np.uint64(1)
    keys[at], items[at] = key, item
    place[item] = at
    return size


@helper
def pop(keys: Array, items: Array, place: Array, size: Any) -> Any:
    """Remove the first item, and return the heap's size."""
    last = np.uint64(size)
    top, key, item = items[1], keys[last], items[last]
    at, child = np.uint64(1), np.uint64(2)
    while child < last:
        child += np.uint64(keys[child + np.uint64(1)] < keys[child])
        if keys[child] >= key:
            break
        keys[at], items[at] = keys[child], items[child]
        place[np.uint32(items[at])] = at
        at, child = child, child + child
    keys[at], items[at] = key, item
    place[np.uint32(item)] = at
    place[np.uint32(top)] = 0
    return size - 1
