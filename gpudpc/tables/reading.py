"""Read a table file of any kind, by its suffix."""

import os
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpudpc.tables.delimited import TextOptions, read_delimited
from gpudpc.tables.table import Column, Table, column_names

_NOT_TABLES = (
    ".arrow",
    ".feather",
    ".h5",
    ".json",
    ".npz",
    ".ods",
    ".pkl",
    ".xls",
    ".xlsx",
    ".zip",
)


def read_table(path: Path, options: TextOptions) -> Table:
    """Read Parquet or .npy by those suffixes, and anything else as delimited text."""
    suffix = path.suffix.lower()
    if not path.is_file():
        raise ValueError("It is not a regular file." if path.exists() else "There is no such file.")
    if suffix in _NOT_TABLES:
        raise ValueError(f"A {suffix} file cannot be read. Save it as CSV, TSV, Parquet or .npy.")
    if suffix == ".npy":
        table = _read_npy(path)
    elif suffix in (".parquet", ".pq"):
        table = _read_parquet(path)
    else:
        table = read_delimited(path, options)
    if not (table.n_rows and table.columns):
        raise ValueError("The file has no rows of data.")
    return table


def _read_npy(path: Path) -> Table:
    try:
        array = np.asarray(np.lib.format.open_memmap(path, mode="r"))
    except ValueError as error:
        raise ValueError(f"It is not a whole .npy file of numbers ({error}).") from None
    if array.ndim not in (1, 2) or array.dtype.kind not in "biuf":
        raise ValueError(
            f"Expected rows of real numbers; got shape {array.shape} and type {array.dtype}."
        )
    matrix = array if array.ndim == 2 else array[:, None]
    names = column_names([""] * matrix.shape[1])
    return Table(dict(zip(names, matrix.T, strict=True)), len(matrix), matrix)


def _read_parquet(path: Path) -> Table:
    from pyarrow.parquet import ParquetFile

    with pa.OSFile(os.fsencode(path.absolute())) as file:
        stored = ParquetFile(file).read()
    table = Table({}, stored.num_rows)
    for name, column in zip(column_names(stored.column_names), stored.columns, strict=True):
        if pa.types.is_dictionary(column.type):
            column = column.cast(column.type.value_type)
        if pa.types.is_string_view(column.type):
            column = column.cast(pa.large_string())
        table.columns |= _spread(table, name, column)
    return table


def _spread(table: Table, name: str, column: pa.ChunkedArray) -> dict[str, Column]:
    """Turn a column of vectors, such as embeddings, into a column for each of their items."""
    item = getattr(column.type, "value_type", pa.null())
    if not (pa.types.is_floating(item) or pa.types.is_integer(item)) or not len(column):
        return {name: column}
    lengths = np.asarray(pc.list_value_length(column).fill_null(0))
    if not lengths[0] or (lengths != lengths[0]).any():
        return {name: column}
    vectors = np.asarray(pc.list_flatten(column)).reshape(table.n_rows, -1)
    return {f"{name}[{place}]": values for place, values in enumerate(vectors.T)}
