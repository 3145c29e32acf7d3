"""Turn one column into numbers, or say why it holds none."""

import re
from contextlib import suppress
from typing import NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpudpc.tables.table import Table, is_unnamed

# These patterns serve both Python's engine and Arrow's.
_PLAIN = r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?"
_GROUP_MARK = "[ '\u00a0\u2009\u202f\u2019{}]"
# A number in any notation, read here or not. A column of these is never taken for text.
_NUMBER_LIKE = (
    "[-+−(]?[$€£]? ?[-−]?"
    f"([0-9]+|[0-9]{{1,3}}({_GROUP_MARK.format('.,')}[0-9]{{3}})+|[.,][0-9]+)([.,][0-9]*)?"
    "([eE][-+]?[0-9]+)? ?[-)%°$€£]?"
)
_MISSING = r"(?i:|[-+]?(nan|inf|infinity)|n/?a|<na>|null|none|[-?.]|#n/a|#[a-z/0]+[!?])"
# What a comma leaves of 1,5;2,5 if it is taken for the separator.
_UNSPLIT = r"[0-9]+ *[;\t|].*[0-9]"
# Names and notes hold a bare number now and then. More than this, and the column is numeric.
_STRAY_SHARE = 0.2
_PROBED_CELLS = 64
_EXACT_INTEGERS = 2.0**53


def is_number(cell: str) -> bool:
    """Say whether a trimmed cell holds a number, in any notation."""
    return re.fullmatch(_NUMBER_LIKE, cell) is not None


def is_missing(cell: str) -> bool:
    """Say whether a trimmed cell is empty or stands for a missing value."""
    return re.fullmatch(_MISSING, cell) is not None


def is_text(column: pa.ChunkedArray) -> bool:
    """Say whether a column's cells are strings."""
    return pa.types.is_string(column.type) or pa.types.is_large_string(column.type)


def matches(cells: pa.ChunkedArray, pattern: str) -> np.ndarray:
    """Mark the cells that match a whole pattern."""
    return np.asarray(pc.match_substring_regex(cells, f"^(?:{pattern})$"))


def numbers(table: Table, name: str, *, required: bool) -> np.ndarray | str:
    """Return a column as (n_rows,) numbers, or a reason to leave it out if it is not `required`.

    Raises ValueError for a missing value, or a cell that is no number, in a numeric column.
    """
    column = table.columns[name]
    if isinstance(column, np.ndarray):
        return column
    if is_text(column):
        return _parse(table, name, required)
    kind = column.type
    plain = pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)
    if not required and (not plain or column.null_count == len(column)):
        return "empty" if plain else str(kind)
    if not (plain or pa.types.is_boolean(kind) or pa.types.is_temporal(kind)):
        raise ValueError(f"Column {name!r} holds values of type {kind}, not numbers.")
    if column.null_count:
        _refuse(table, name, np.asarray(column.is_null()))
    values = np.asarray(column.cast(pa.float64()) if pa.types.is_decimal(kind) else column)
    if values.dtype.kind in "mM":
        values = values.astype(np.int64)
    return _finite(table, name, values)


def _parse(table: Table, name: str, required: bool) -> np.ndarray | str:
    cells = table.columns[name].fill_null("")
    if table.decimal == "." and (values := _cast(cells)) is not None:
        return _finite(table, name, values)

    cells = pc.ascii_trim_whitespace(cells)
    plain = _plain_notation(cells, table)
    if (values := _cast(plain)) is not None:
        return _finite(table, name, values)

    if not required:
        present = len(cells) - matches(cells, _MISSING).sum()
        if present == 0:
            return "empty"
        pattern = f"{_NUMBER_LIKE}|{_UNSPLIT}" if is_unnamed(name) else _NUMBER_LIKE
        if matches(cells, pattern).sum() <= _STRAY_SHARE * present:
            return "text"
    _refuse(table, name, ~matches(plain, _PLAIN))


def _plain_notation(cells: pa.ChunkedArray, table: Table) -> pa.ChunkedArray:
    """Respell numbers with a decimal point, an ASCII minus and no marks between thousands."""
    other = "," if table.decimal == "." else "."
    cells = pc.replace_substring(cells, "−", "-")
    if table.grouped:
        mark = _GROUP_MARK.format(other)
        pattern = f"[-+]?[1-9][0-9]{{0,2}}({mark}[0-9]{{3}})+([{table.decimal}][0-9]*)?"
        ungrouped = pc.replace_substring_regex(cells, mark, "")
        cells = pc.if_else(matches(cells, pattern), ungrouped, cells)
    if table.decimal == ",":
        # A point that is left must not pass for the decimal mark.
        cells = pc.replace_substring(pc.replace_substring(cells, ".", "?"), ",", ".")
    return cells


def _cast(cells: pa.ChunkedArray) -> np.ndarray | None:
    """Read every cell as float64, or as int64 where that is more exact; None if one fails."""
    try:
        cells[:_PROBED_CELLS].cast(pa.float64())  # a cast is slow to fail on a whole column
        values = np.asarray(cells.cast(pa.float64()))
    except pa.ArrowInvalid:
        return None
    if max(values.max(), -values.min()) >= _EXACT_INTEGERS:
        digits = pc.replace_substring_regex(cells, r"^\+|\.0*$", "")
        for kind in (pa.int64(), pa.uint64()):
            with suppress(pa.ArrowInvalid):
                digits[:_PROBED_CELLS].cast(kind)
                return np.asarray(digits.cast(kind))
    return values


def _finite(table: Table, name: str, values: np.ndarray) -> np.ndarray:
    if not (finite := np.isfinite(values)).all():
        _refuse(table, name, ~finite)
    return values


def _refuse(table: Table, name: str, bad: np.ndarray) -> NoReturn:
    """Raise the error for the first of a column's bad cells."""
    index, count = int(bad.argmax()), int(bad.sum())
    raw = table.columns[name][index : index + 1].cast(pa.large_string()).cast(pa.large_binary())
    cell = (raw[0].as_py() or b"").decode(errors="replace").strip()
    remedy = f"Mend the file, or leave the column out with --exclude {name!r}."
    if not cell:
        fault = "the value is missing"
    elif is_missing(cell) or re.fullmatch(r"[-+]?[0-9.]+[eE]\+?[0-9]{3,}", cell):
        fault = f"{cell!r} is a missing or infinite value"
    else:
        fault = f"{cell[:40]!r} is not a plain number"
        if re.fullmatch(f"[-+−]?[0-9]+({_GROUP_MARK.format('.,')}[0-9]+)+", cell):
            remedy = "Say which mark is the decimal one with --decimal point or --decimal comma."
        elif re.search(r"[0-9][ ,;\t|]+[-+]?[0-9]", cell):
            remedy = "If it is several values, name what parts them with --separator."
        elif index == 0 and table.first_row is not None and is_unnamed(name):
            remedy += " If this row holds the names, pass --header, and --skip-rows for any above."
    others = f" ({count - 1:,} more such cells follow)" if count > 1 else ""
    raise ValueError(f"In {table.row_name(index)}, column {name!r}, {fault}{others}. {remedy}")
