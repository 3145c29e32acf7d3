"""Choose the columns to cluster, and put them side by side."""

import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import pyarrow as pa

from gpudpc.tables.cells import is_text, matches, numbers
from gpudpc.tables.table import Table, listed

Features = dict[str, np.ndarray]

_ID_NAME = re.compile(r"(?i)id|index|.*[ _]id|unnamed: 0|__index_level_\d+__")
_BLOCK_VALUES = 1 << 21


def named_features(table: Table, names: Sequence[str]) -> Features:
    """Read these columns as numbers."""
    if len(set(names)) < len(names):
        raise ValueError(f"A column is named twice in: {listed(names)}.")
    return _read(table, names, required=True)


def found_features(
    table: Table, names: Sequence[str], width: int | None = None
) -> tuple[Features, dict[str, str]]:
    """Read those of these columns that hold measurements; give a reason for each of the others.

    Where `width` measurements are expected, no fewer are left for looking like row numbers.
    """
    columns = _read(table, names, required=False)
    left_out = {name: why for name, why in columns.items() if isinstance(why, str)}
    features = {name: values for name, values in columns.items() if name not in left_out}
    if not features:
        raise ValueError(
            f"No column holds numbers; the columns are: {listed(names)}. If those are split "
            "in the wrong places, pass --separator."
        )
    counters = [name for name, values in features.items() if _counts_rows(name, values)]
    if width is not None:
        counters = counters[: max(0, len(features) - width)]
    if len(counters) < len(features):
        left_out |= dict.fromkeys(counters, "row numbers")
    return {name: features[name] for name in features if name not in left_out}, left_out


def refuse_totals(table: Table, features: Features) -> None:
    """Refuse a last row that sums the others, as spreadsheets add."""
    if table.first_row is None or table.n_rows < 3:
        return
    texts = (cells[-1:] for cells in table.columns.values() if is_text(cells))
    if any(np.isclose(each[-1], each[:-1].sum(dtype=float)) for each in features.values()) and any(
        matches(cell, r"(?i)\s*(grand )?(totals?|sum):?\s*")[0] for cell in texts
    ):
        raise ValueError(
            f"The last row, {table.row_name(table.n_rows - 1)}, is a total. Remove it."
        )


def is_whole_matrix(table: Table, features: Features) -> bool:
    """Say whether `table.matrix` holds just these features, and so needs no copy."""
    return (
        table.matrix is not None
        and list(features) == list(table.columns)
        and all(features[name] is column for name, column in table.columns.items())
    )


def side_by_side(features: Features) -> Any:
    """Return (n_rows, len(features)) rows for an estimator, with no loss of precision."""
    columns = list(features.values())
    dtype = np.result_type(*{values.dtype for values in columns})
    if dtype.kind == "f" and any(map(_too_large_for_floats, columns)):
        return pa.table(features)
    rows = np.empty((len(columns[0]), len(columns)), dtype)
    step = max(1, _BLOCK_VALUES // len(columns))  # a block stays in the cache while it is filled
    for start in range(0, len(rows), step):
        block = slice(start, start + step)
        rows[block] = np.stack([values[block] for values in columns]).T
    return rows


def _read(table: Table, names: Sequence[str], *, required: bool) -> dict[str, Any]:
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        columns = pool.map(lambda name: numbers(table, name, required=required), names)
        return dict(zip(names, columns, strict=True))


def _counts_rows(name: str, values: np.ndarray) -> bool:
    """Recognise 0, 1, 2... or 1, 2, 3... in any order, and distinct integers with an id's name."""
    head = values[:100]
    if len(values) < 3 or values.dtype == bool or not np.isfinite(head).all():
        return False
    if (head % 1).any() or len(np.unique(head)) < len(head):
        return False
    counts = values.min() in (0, 1) and values.max() == int(values.min()) + len(values) - 1
    if not (counts or _ID_NAME.fullmatch(name)):
        return False
    return not (values % 1).any() and bool(np.diff(np.sort(values)).all())


def _too_large_for_floats(values: np.ndarray) -> bool:
    return values.dtype.kind in "iu" and max(int(values.max()), -int(values.min())) > 2**53
