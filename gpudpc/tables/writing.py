"""Write labels, with any columns that the user keeps beside them."""

import csv
import io
from collections.abc import Sequence
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from gpudpc.tables.cells import is_text, matches
from gpudpc.tables.features import Features
from gpudpc.tables.table import Column, Table

_FORMULA = r"(?s)([\t\r]|\s*[-+=@]).*"
_SIGNED_NUMBER = r"\s*[-+][0-9.,]+([eE][-+]?[0-9]+)?\s*"


def kept_columns(
    table: Table, names: Sequence[str], features: Features, suffix: str
) -> dict[str, Column]:
    """Return the columns to copy: numbers where they were clustered, or else as they were read."""
    if names and suffix == ".npy":
        raise ValueError("A .npy output holds only the labels. Keep columns in CSV or Parquet.")
    kept: dict[str, Column] = {}
    for name in names:
        column: Column = features[name] if name in features else table.columns[name]
        if isinstance(column, np.ndarray):
            column = column.astype(column.dtype.newbyteorder("="), copy=False)
        elif is_text(column):
            _require_utf8(name, column)
        elif suffix != ".parquet" and not pa.types.is_primitive(column.type):
            try:
                column = column.cast(pa.string())
            except pa.ArrowException:
                raise ValueError(
                    f"Column {name!r} holds {column.type}, which only a Parquet output can keep."
                ) from None
        while name == "label" or name in kept:
            name = f"input_{name}"
        kept[name] = column
    return kept


def write_labels(file: BinaryIO, suffix: str, labels: np.ndarray, kept: dict[str, Column]) -> None:
    """Write (n,) labels after the `kept` columns, as .csv, .tsv, .parquet or .npy."""
    if suffix == ".npy":
        np.save(file, labels)
        return
    output = pa.table({**kept, "label": labels})
    if suffix == ".parquet":
        from pyarrow.parquet import write_table

        write_table(output, file)
        return

    separator = "\t" if suffix == ".tsv" else ","
    names = _defused(pa.chunked_array([output.column_names])).to_pylist()
    header = io.StringIO()  # Arrow would put every name in quotes
    csv.writer(header, delimiter=separator).writerow(names)
    file.write(header.getvalue().removesuffix("\r\n").encode() + b"\n")
    columns = [_defused(column) if is_text(column) else column for column in output.columns]
    options = pyarrow.csv.WriteOptions(include_header=False, delimiter=separator, batch_size=65536)
    pyarrow.csv.write_csv(pa.table(columns, names), file, options)


def _require_utf8(name: str, cells: pa.ChunkedArray) -> None:
    try:
        cells.validate(full=True)
    except pa.ArrowInvalid:
        raise ValueError(
            f"Column {name!r} is not UTF-8 text, so it cannot be copied. Name the file's "
            "encoding, as in --encoding cp1252."
        ) from None


def _defused(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    filled = cells.fill_null("")
    risky = matches(filled, _FORMULA) & ~matches(filled, _SIGNED_NUMBER)
    return pc.if_else(risky, pc.utf8_replace_slice(cells, 0, 0, "'"), cells)
