"""A table as it was read, before any column is chosen."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

Column: TypeAlias = Any  # an Arrow ChunkedArray, or a 1-D NumPy array of numbers

_UNNAMED = re.compile(r"column \d+")
_LIST_ITEM = re.compile(r"\[\d+\]$")


def column_names(given: Sequence[str]) -> list[str]:
    """Make names distinct, and call a column that has none by its place: "column 1" and so on."""
    names = [unicodedata.normalize("NFC", name.strip()) for name in given]
    counts = Counter(names)
    return [
        f"column {place}" if not name else name if counts[name] == 1 else f"{name} (column {place})"
        for place, name in enumerate(names, 1)
    ]


def is_unnamed(name: str) -> bool:
    """Say whether `column_names` made this name up."""
    return _UNNAMED.fullmatch(name) is not None


def listed(names: Sequence[str], most: int = 12) -> str:
    """Join names for a message, leaving out the middle of a long list."""
    shown = names if len(names) <= most else [*names[: most - 2], "...", names[-1]]
    return ", ".join(name if name.isprintable() else repr(name) for name in shown)


@dataclass
class Table:
    """Named columns of equal length. Those of a text file hold its cells as text."""

    columns: dict[str, Column]
    n_rows: int
    matrix: np.ndarray | None = None  # (n_rows, n_columns), where the columns are views of one
    decimal: str = "."
    grouped: bool = False  # whether digits may come in groups of three, as in 1,234.5
    first_row: int | None = None  # in a text file, the number of the first row of data, from 1
    blank_rows: Sequence[int] = ()  # the numbers of the rows without data after it, rising
    notes: list[str] = field(default_factory=list)  # choices of the reader, for the summary

    def row_name(self, index: int) -> str:
        """Name a row of data as the user will find it in the file."""
        if self.first_row is None:
            return f"row {index} (counting from 0)"
        number = self.first_row + index
        for blank in self.blank_rows:
            number += blank <= number
        return f"row {number}"

    def find(self, wanted: Sequence[str]) -> list[str]:
        """Look columns up by name, by name in another letter case, or by place from 1."""
        names = list(self.columns)
        found = []
        for name in wanted:
            name = unicodedata.normalize("NFC", name.strip())
            if name in self.columns:
                found.append(name)
            elif name in self._lists:
                found += self._lists[name]
            elif len(alike := [each for each in names if each.casefold() == name.casefold()]) == 1:
                found += alike
            elif name.isdecimal() and 1 <= int(name) <= len(names):
                found.append(names[int(name) - 1])
            else:
                raise ValueError(f"There is no column {name!r}. The columns are: {listed(names)}.")
        return found

    @cached_property
    def _lists(self) -> dict[str, list[str]]:
        """Map a column of lists, such as "vector", to its items "vector[0]", "vector[1]"..."""
        items: dict[str, list[str]] = {}
        for name in filter(_LIST_ITEM.search, self.columns):
            items.setdefault(_LIST_ITEM.sub("", name), []).append(name)
        return items
