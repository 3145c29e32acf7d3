"""Tell the title lines, the header and the data apart in the first rows of a text file."""

import re
from collections import Counter
from typing import NamedTuple

from gpudpc.tables.cells import is_missing, is_number


class Row(NamedTuple):
    """A row that is not blank."""

    number: int  # from 1, as a spreadsheet shows it
    end_line: int  # how many lines of the file end with it or before it
    cells: list[str]  # trimmed


class Layout(NamedTuple):
    """Where the data is."""

    titles: list[Row]
    header: Row | None
    width: int
    numeric: list[int]  # the places of the columns that mostly hold numbers


def find_layout(rows: list[Row], has_header: bool | None) -> Layout:
    """Find the header, unless `has_header` says whether the first of `rows` is one."""
    with_numbers = [row for row in rows if any(map(is_number, row.cells))]
    width = Counter(len(row.cells) for row in with_numbers or rows).most_common(1)[0][0]
    columns = zip(*(row.cells for row in with_numbers if len(row.cells) == width), strict=True)
    numeric = [place for place, cells in enumerate(columns) if _mostly_numbers(cells)]
    if has_header is not None or not numeric:
        return Layout([], None if has_header is False else rows[0], width, numeric)

    for place, row in enumerate(rows):
        if _holds_names(row.cells, width, numeric) or _is_numbered_header(rows[place:], numeric):
            if not any(_is_data(above.cells, width, numeric) for above in rows[:place]):
                return Layout(rows[:place], row, width, numeric)
            break
        if len(row.cells) == width and all(is_number(row.cells[each]) for each in numeric):
            break

    start = next(place for place, row in enumerate(rows) if not _is_title(row.cells, numeric))
    if start:
        _refuse_misfit_header(rows[start - 1], rows[start:], width)
    return Layout(rows[:start], None, width, numeric)


def find_decimal(rows: list[Row], separator: str) -> str:
    """Return the decimal mark that most numbers use. The rest are refused when they are read."""
    cells = [cell for row in rows for cell in row.cells if "," in cell or "." in cell]
    marks = Counter(
        max(",.", key=cell.rfind)
        for cell in filter(is_number, cells)
        # Unless semicolons part the fields, 1,234 may well be a thousand and more.
        if separator == ";" or not re.fullmatch(r"[-+−]?[1-9]\d{0,2}(,\d{3})+", cell)
    )
    return "," if marks[","] > marks["."] else "."


def shows_thousands(rows: list[Row]) -> bool:
    """Say whether some number parts its thousands beyond doubt, as 1,234.5 and 1 234,5 do."""
    pattern = re.compile(r"[-+−]?[1-9]\d{0,2}([^\w])\d{3}(\1\d{3})*(?!\1)[.,]\d+")
    return any(pattern.fullmatch(cell) and is_number(cell) for row in rows for cell in row.cells)


def _mostly_numbers(cells: tuple[str, ...]) -> bool:
    count = sum(map(is_number, cells))
    return count == len(cells) or 2 * count >= max(1, sum(not is_missing(cell) for cell in cells))


def _holds_names(cells: list[str], width: int, numeric: list[int]) -> bool:
    if len(cells) <= numeric[-1] or any(cells[width:]):
        return False
    # pandas and R leave the column of row numbers without a name.
    unnamed_first = numeric[0] == 0 and not cells[0] and len(numeric) > 1
    names = [cells[place] for place in numeric[unnamed_first:]]
    return all(names) and not any(map(is_number, names)) and not all(map(is_missing, names))


def _is_numbered_header(rows: list[Row], numeric: list[int]) -> bool:
    """Recognise a header such as 0,1,2 (which pandas gives an array) or 2020,2025."""
    first, *below = rows
    places = [place for place in numeric if place or is_number(first.cells[0])]
    names = [first.cells[place] for place in places if place < len(first.cells)]
    if not below or len(names) < max(2, len(places)) or not all(map(str.isdecimal, names)):
        return False
    values = list(map(int, names))
    if values != sorted(set(values)):
        return False
    usual = values[-1] == len(values) - 1 or 1900 <= values[0] < values[-1] <= 2100
    last_column = [cell for row in below for cell in row.cells[places[-1] :][:1]]
    unlike_data = not any(cell.lstrip("-").isdecimal() for cell in last_column)
    if usual and (unlike_data or not first.cells[0]):
        return True
    if usual or (unlike_data and len(values) > 2):
        raise ValueError(
            f"Row {first.number} ({', '.join(first.cells[:4])}) could be column names or data. "
            "Pass --header or --no-header."
        )
    return False


def _is_data(cells: list[str], width: int, numeric: list[int]) -> bool:
    """Say whether a row above the header is too much like data to be passed over as a title."""
    found = sum(is_number(cells[place]) for place in numeric if place < len(cells))
    return is_number(cells[0]) or (len(cells) == width and found > 1)


def _is_title(cells: list[str], numeric: list[int]) -> bool:
    """Say whether a row at the top of a file with no header is surely not data."""
    values = [cells[place] for place in numeric if place < len(cells) and cells[place]]
    return not any(is_number(cell) or is_missing(cell) for cell in values)


def _refuse_misfit_header(row: Row, below: list[Row], width: int) -> None:
    """Refuse what may be a header whose rows were split in the wrong places."""
    names = list(filter(None, row.cells))
    split_decimals = all(re.fullmatch(r"-?\d+,\d+", ",".join(each.cells)) for each in below)
    if (len(names) > 1 or split_decimals) and not names[0].startswith("#"):
        raise ValueError(
            f"Row {row.number} has {len(names)} name(s), but the rows below it have {width} "
            f"fields. If it is a title, pass --skip-rows {row.number}; if it is the header, pass "
            "--header; if the commas below are decimal marks, pass --separator semicolon."
        )
