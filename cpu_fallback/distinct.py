"""Sort rows lexicographically and group the equal ones.

NumPy sorts plain integers many times faster than it sorts by key. So each row's number is packed
under the leading bits of one of its values, and only the runs that still tie are looked at again.
"""

from itertools import pairwise

import numpy as np

from cpu_fallback.jit import helper, jit
from cpu_fallback.pool import Pool

_SHORT_RUN = 32  # sorted in place by insertion
_SHARE = 1 << 16  # rows that repay a thread


def distinct_rows(pool: Pool, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the first row of each group, in lexicographic order, and each row's group."""
    n = len(rows)
    number_bits = n.bit_length()
    keys = np.arange(n, dtype=np.int64)
    starts_group = np.zeros(n, np.bool_)

    def split(runs: np.ndarray) -> np.ndarray:
        longer = np.empty(((runs[-1, 1] - runs[0, 0]) // _SHORT_RUN + 1, 3), np.int64)
        return longer[: _split(rows, keys, runs, number_bits, starts_group, longer)]

    runs = np.array([[0, n, 0]] if n else [], np.int64)  # start, stop, first column that may differ
    while len(runs):
        _pack(rows, keys, runs, number_bits)
        for start, stop, _ in runs.tolist():
            _sort(pool, keys[start:stop])
        runs = np.concatenate(pool.map(split, _shares(keys, runs, number_bits)))

    ends = range(_SHARE, n + _SHARE, _SHARE)
    counts = np.cumsum([0, *(np.count_nonzero(starts_group[end - _SHARE : end]) for end in ends)])
    first, groups = np.empty(counts[-1], np.int32), np.empty(n, np.int32)

    def number(share: int) -> None:
        part = slice(share * _SHARE, ends[share])
        _number(keys[part], starts_group[part], counts[share], first, groups)

    pool.map(number, range(len(ends)))
    return first, groups


def _sort(pool: Pool, keys: np.ndarray) -> None:
    """Sort in place; many keys by halving them around their medians first, for the threads."""
    if len(keys) < 2 * _SHARE:
        keys.sort()
        return
    parts = [keys]
    while len(parts) < pool.n_threads and len(parts[0]) >= 2 * _SHARE:
        pool.map(lambda part: part.partition(len(part) // 2), parts)
        parts = [half for part in parts for half in np.split(part, [len(part) // 2])]
    pool.map(np.ndarray.sort, parts)


def _shares(keys: np.ndarray, runs: np.ndarray, number_bits: int) -> list[np.ndarray]:
    """Share sorted runs out to the threads. A single run is cut where its leading bits change."""
    if len(runs) > 1:
        return np.array_split(runs, min(len(runs), len(keys) // _SHARE + 1))
    start, stop, column = runs[0]
    run = keys[start:stop]
    cuts = sorted({*np.searchsorted(run, run[::_SHARE] >> number_bits << number_bits), len(run)})
    return [np.array([[start + a, start + b, column]]) for a, b in pairwise(cuts)]


@helper
def _ordinal(value: float) -> int:
    """Map floats to integers in the same order, with one zero."""
    bits = int(np.float64(value).view(np.int64))
    return bits if bits >= 0 else -(bits & 0x7FFFFFFFFFFFFFFF)


@jit
def _pack(rows: np.ndarray, keys: np.ndarray, runs: np.ndarray, number_bits: int) -> None:
    """Advance each run to a column in which it differs, and put that column above its keys."""
    for run in range(len(runs)):
        start, stop = runs[run, 0], runs[run, 1]
        while runs[run, 2] < rows.shape[1]:
            column = runs[run, 2]
            least = most = rows[keys[start], column]
            for i in range(start, stop):
                value = rows[keys[i], column]
                least, most = min(least, value), max(most, value)
            if least < most:
                origin, shift = _ordinal(least), np.uint64(0)
                while np.uint64(_ordinal(most) - origin) >> shift >> np.uint64(63 - number_bits):
                    shift += np.uint64(1)
                for i in range(start, stop):
                    leading = np.uint64(_ordinal(rows[keys[i], column]) - origin) >> shift
                    keys[i] |= np.int64(leading) << number_bits
                break
            runs[run, 2] += 1


@helper
def _compare(rows: np.ndarray, a: int, b: int, first_column: int) -> int:
    for column in range(first_column, rows.shape[1]):
        if rows[a, column] != rows[b, column]:
            return 1 if rows[a, column] > rows[b, column] else -1
    return 0


@jit
def _split(
    rows: np.ndarray,
    keys: np.ndarray,
    runs: np.ndarray,
    number_bits: int,
    starts_group: np.ndarray,
    longer: np.ndarray,
) -> int:
    """Strip sorted keys to row numbers, finish the short ties, and count the longer ones."""
    n_longer = 0
    for run in range(len(runs)):
        start, end, column = runs[run, 0], runs[run, 1], runs[run, 2]
        while start < end:
            leading, stop = keys[start] >> number_bits, start
            while stop < end and keys[stop] >> number_bits == leading:
                keys[stop] &= (1 << number_bits) - 1
                stop += 1
            starts_group[start] = True
            if stop - start <= _SHORT_RUN:
                for i in range(start + 1, stop):
                    row, slot = keys[i], i
                    while slot > start and _compare(rows, keys[slot - 1], row, column) > 0:
                        keys[slot] = keys[slot - 1]
                        slot -= 1
                    keys[slot] = row
                for i in range(start + 1, stop):
                    starts_group[i] = _compare(rows, keys[i - 1], keys[i], column) != 0
            elif column < rows.shape[1]:
                longer[n_longer, 0], longer[n_longer, 1], longer[n_longer, 2] = start, stop, column
                n_longer += 1
            start = stop
    return n_longer


@jit
def _number(
    order: np.ndarray,
    starts_group: np.ndarray,
    n_before: int,
    first: np.ndarray,
    groups: np.ndarray,
) -> None:
    group = n_before - 1
    for i in range(len(order)):
        if starts_group[i]:
            group += 1
            first[group] = order[i]
        groups[order[i]] = group
