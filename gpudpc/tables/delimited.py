"""Read a CSV or TSV file as text cells. Python's sniffer finds the separator; Arrow parses."""

import csv
import io
import os
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from gpudpc.tables.cells import is_number
from gpudpc.tables.layout import Layout, Row, find_decimal, find_layout, shows_thousands
from gpudpc.tables.table import Table, column_names

# In order of preference: with decimal commas, a comma splits every row evenly too.
_SEPARATORS = "\t;,|"
_SEPARATOR_OF_SUFFIX = {".tsv": "\t", ".tab": "\t", ".txt": " ", ".dat": " ", ".data": " "}
_HEAD_LINES = 200
_HEAD_CELLS = 20_000
_BLOCK_BYTES = 16 << 20


class TextOptions(NamedTuple):
    """What the user says about a text file. None leaves a choice to the reader."""

    separator: str | None = None
    decimal: str | None = None
    header: bool | None = None
    skip_rows: int = 0
    encoding: str = "utf-8"


def read_delimited(path: Path, options: TextOptions) -> Table:
    """Read every row of data, or raise a ValueError that names the row at fault."""
    separator, rows = _read_head(path, options)
    layout = find_layout(rows, options.header)
    above = [*layout.titles, *filter(None, [layout.header])]
    if len(above) == len(rows):
        raise ValueError("The file has no rows of data.")
    given = layout.header.cells if layout.header else []
    given = [cell.removeprefix("# ") for cell in given] + [""] * layout.width
    names = column_names(given[: layout.width])

    skipped_rows, skipped_lines = above[-1][:2] if above else (options.skip_rows,) * 2
    cells, blank_rows = _read_cells(path, options.encoding, separator, names, skipped_lines)
    table = Table(
        dict(zip(names, cells.columns, strict=True)),
        cells.num_rows,
        decimal=options.decimal or find_decimal(rows[len(above) :], separator),
        grouped=options.decimal is not None or shows_thousands(rows[len(above) :]),
        first_row=skipped_rows + 1,
        blank_rows=[row + skipped_rows - skipped_lines for row in blank_rows],
    )
    _refuse_swallowed_rows(table, layout, separator)
    if layout.titles:
        table.notes.append(f"title skipped, to row {layout.titles[-1].number}")
    if layout.header is None:
        table.notes.append("no header")
    if blank_rows:
        table.notes.append(f"{len(blank_rows):,} blank row(s) skipped")
    if table.decimal == ",":
        table.notes.append("decimal commas")
    return table


def _open(path: Path) -> pa.NativeFile:
    compression = "gzip" if path.suffix.lower() == ".gz" else None
    return pa.input_stream(pa.OSFile(os.fsencode(path.absolute())), compression)


def _read_head(path: Path, options: TextOptions) -> tuple[str, list[Row]]:
    """Return the separator, and the first rows that are not blank."""
    with io.TextIOWrapper(_open(path), options.encoding, errors="replace") as file:
        lines = list(islice(file, options.skip_rows, options.skip_rows + _HEAD_LINES))
    if lines:
        lines[0] = lines[0].removeprefix("\ufeff")
    if sum("\0" in line for line in lines) > len(lines) / 2:
        raise ValueError(
            f"The file is not {options.encoding} text. Save it as CSV, or name its encoding, as "
            "in --encoding utf-16."
        )
    separator = options.separator or _sniff(lines, path)

    csv.field_size_limit(_BLOCK_BYTES)
    reader = csv.reader(lines, delimiter=separator)
    rows: list[Row] = []
    for number, cells in enumerate(reader, options.skip_rows + 1):
        if any(cells := [cell.strip() for cell in cells]):
            rows.append(Row(number, options.skip_rows + reader.line_num, cells))
        if len(rows) > max(20, _HEAD_CELLS // max(len(cells), 1)):
            break
    if not rows:
        raise ValueError("The file has no rows of data.")
    return separator, rows


def _sniff(lines: list[str], path: Path) -> str:
    sniffer = csv.Sniffer()
    sniffer.preferred = list(_SEPARATORS)
    # The sniffer would take an apostrophe for a quote, and a bare title line for a ragged row.
    sample = [line.replace("'", "") for line in lines if any(each in line for each in _SEPARATORS)]
    try:
        return sniffer.sniff("".join(sample), _SEPARATORS).delimiter
    except csv.Error:
        return _SEPARATOR_OF_SUFFIX.get(Path(path.name.lower().removesuffix(".gz")).suffix, ",")


def _read_cells(
    path: Path, encoding: str, separator: str, names: list[str], skipped_lines: int
) -> tuple[pa.Table, list[int]]:
    """Return the rows that are not blank, and the numbers of those that are."""
    ragged: list[pyarrow.csv.InvalidRow] = []

    def is_blank(row: pyarrow.csv.InvalidRow) -> bool:
        return not row.text.replace(separator, "").strip()

    def note_ragged(row: pyarrow.csv.InvalidRow) -> str:
        ragged.append(row)
        return "skip" if is_blank(row) else "error"

    def parse(*, numbered: bool) -> pa.Table:
        with _open(path) as file:
            return pyarrow.csv.read_csv(
                file,
                pyarrow.csv.ReadOptions(
                    use_threads=not numbered,
                    block_size=_BLOCK_BYTES,
                    skip_rows=skipped_lines,
                    column_names=names,
                    encoding=encoding,
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=separator,
                    newlines_in_values=True,
                    ignore_empty_lines=False,
                    invalid_row_handler=note_ragged if numbered else None,
                ),
                # Digits are the same bytes in UTF-8 and in the Windows code pages, so the text
                # beside them need not be valid.
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.string()), check_utf8=False
                ),
            )

    try:
        cells = parse(numbered=False)
    except pa.ArrowInvalid:
        try:
            cells = parse(numbered=True)  # only Arrow's serial parser counts the rows
        except pa.ArrowInvalid:
            if not ragged or is_blank(row := ragged[-1]):
                raise
            raise ValueError(
                f"Row {row.number} has {row.actual_columns} field(s) where the table has "
                f"{row.expected_columns}: {row.text[:60]!r}. Mend the row, or pass --separator "
                f"if fields are not parted by {separator!r}."
            ) from None

    empty = np.flatnonzero(_blank(cells[0]))
    for column in cells.columns[1:] if len(empty) else ():
        empty = empty[_blank(column.take(empty))]
    dropped = np.array([row.number for row in ragged], np.int64)
    numbers = empty + skipped_lines + 1
    numbers += np.searchsorted(dropped - np.arange(len(dropped)), numbers, side="right")
    if len(empty):
        kept = np.ones(cells.num_rows, bool)
        kept[empty] = False
        cells = cells.filter(kept)
    return cells, np.union1d(dropped, numbers).tolist()


def _blank(cells: pa.ChunkedArray) -> np.ndarray:
    return np.asarray(pc.or_(pc.equal(pc.binary_length(cells), 0), pc.ascii_is_space(cells)))


def _refuse_swallowed_rows(table: Table, layout: Layout, separator: str) -> None:
    """Refuse a cell that holds whole rows, which is what a stray quote makes."""
    numeric = set(layout.numeric)

    def is_row(line: str) -> bool:
        cells = line.split(separator)
        return len(cells) == layout.width and all(is_number(cells[i].strip()) for i in numeric)

    for place, (name, cells) in enumerate(table.columns.items()):
        if place in numeric or not numeric:
            continue
        broken = np.flatnonzero(pc.match_substring_regex(cells, "[\r\n]"))
        for index, raw in zip(
            broken, cells.take(broken).cast(pa.binary()).to_pylist(), strict=True
        ):
            first, *rest = raw.decode(errors="replace").splitlines()
            # The cell began partway through its first line, and ended partway through its last.
            whole_first = f"0{separator}" * place + first
            if any(map(is_row, rest)) or (place < max(numeric) and is_row(whole_first)):
                raise ValueError(
                    f"In {table.row_name(int(index))}, column {name!r}, a quote opens and is not "
                    "closed, so the cell takes in the rows below it. Close or remove the quote."
                )
