"""Array steps over groups, and over consecutive runs of unequal length."""

from collections.abc import Callable, Iterator

import numpy as np

from gpudpc.backend.core import Array, Backend

_ENTRY_BYTES = 256  # several times the scratch of an entry, so that a batch stays in cache
_FEWEST_ENTRIES = 1 << 15  # that repay a thread
_LEAF = 16  # a tree answers fastest for whole leaves of queries


def gather(backend: Backend, values: Array, picks: Array) -> Array:
    """Return `values[picks]`. Scattered reads wait on memory, so on the CPU threads share them."""
    return backend.take_rows(values[:, None], picks).ravel()


def inverse(backend: Backend, permutation: Array) -> Array:
    """Return the int32 permutation that undoes this one."""
    places = backend.xp.empty(len(permutation), np.int32)

    def fill(part: slice) -> None:
        picks = permutation[part]
        places[picks] = backend.xp.arange(part.start, part.start + len(picks), dtype=np.int32)

    by_batch(backend, (len(permutation), 1), fill)
    return places


def tally(backend: Backend, groups: Array, n_groups: int) -> Array:
    """Return the int32 size of each group. On a GPU, `bincount` takes far more scratch."""
    counts = backend.xp.zeros(n_groups, np.int32)
    backend.xp.add.at(counts, groups, np.int32(1))
    return counts


def least_by_group(backend: Backend, groups: Array, n_groups: int, *keys: Array) -> Array:
    """Return the places of the items that are least in their group by each key in turn.

    They come by rising group. If the last key has no ties, there is one for each group with items.
    """
    left = backend.xp.arange(len(groups))
    for key in keys:
        values, owners = key[left], groups[left]
        left = left[values == backend.segment_min(values, owners, n_groups)[owners]]
    return left[backend.xp.argsort(groups[left])]


def offsets_of(backend: Backend, counts: Array) -> Array:
    """Return the int64 start of each run, and the end of the last."""
    offsets = backend.xp.zeros(len(counts) + 1, np.int64)
    offsets[1:] = backend.xp.cumsum(counts, dtype=np.int64)
    return offsets


def owners_of(backend: Backend, offsets: Array) -> Array:
    """Return the int32 run of each place."""
    runs = backend.xp.arange(len(offsets) - 1, dtype=np.int32)
    return backend.xp.repeat(runs, offsets[1:] - offsets[:-1])


def spans(backend: Backend, begin: Array, end: Array) -> tuple[Array, Array]:
    """List (i, place) for every place in each range `begin[i]:end[i]`."""
    offsets = offsets_of(backend, end - begin)
    owners = owners_of(backend, offsets)
    return owners, backend.xp.arange(len(owners)) + (begin - offsets[:-1])[owners]


def run_offsets(backend: Backend, keys: Array) -> Array:
    """Return the offsets of the runs of equal keys."""
    starts = backend.xp.ones(len(keys) + 1, bool)
    starts[1:-1] = keys[1:] != keys[:-1]
    return backend.xp.flatnonzero(starts)


def batches(backend: Backend, counts: Array, item_bytes: int) -> Iterator[slice]:
    """Split runs into batches whose items fit half the memory budget, or that hold one run."""
    return batches_of(backend, counts, backend.memory // 2 // item_bytes)


def batches_of(backend: Backend, counts: Array, most: int) -> Iterator[slice]:
    """Split runs into batches that hold at most so many items, or one run."""
    offsets, start = backend.to_host(offsets_of(backend, counts)), 0
    while start < len(counts):
        stop = max(start + 1, int(np.searchsorted(offsets, offsets[start] + most, "right")) - 1)
        yield slice(start, stop)
        start = stop


def by_batch(backend: Backend, shape: tuple[int, int], function: Callable[[slice], None]) -> None:
    """Call a function on slices that cover the rows of lists of this shape."""
    even = max(-(-shape[0] // backend.fewest_tasks), _FEWEST_ENTRIES // shape[1], 1)
    step = min(backend.batch_size(_ENTRY_BYTES * shape[1]), even + _LEAF - 1)
    step = step // _LEAF * _LEAF or step
    if 0 < shape[0] <= step:
        function(slice(0, step))
    else:
        backend.map(function, [slice(start, start + step) for start in range(0, shape[0], step)])
