"""Latitude and longitude as files hold them, for the haversine metric."""

import re
from collections.abc import Iterable

import numpy as np

from gpudpc.tables.features import Features
from gpudpc.tables.table import Table, listed

_NAMES = [
    re.compile(rf"(?i)(.*[^a-z])?({short})([^a-z].*)?|.*{long}.*")
    for short, long in (("lat", "latitude"), ("lon|lng|long", "longitude"))
]


def find_coordinates(names: Iterable[str]) -> list[str]:
    """Return the names of the latitude and the longitude, if just one of each is plain to see."""
    names = list(names)
    found = [list(filter(pattern.fullmatch, names)) for pattern in _NAMES]
    pair = [each[0] for each in found if len(each) == 1]
    return pair if len(set(pair)) == 2 else []


def in_radians(table: Table, features: Features, unit: str | None) -> Features:
    """Convert a latitude and a longitude from `unit`: "degrees", "radians", or None to infer."""
    if len(features) != 2:
        raise ValueError(
            f"The haversine metric takes two columns; found: {listed(list(features))}. "
            "Name them with --columns LATITUDE,LONGITUDE."
        )
    latitude, longitude = features.values()
    if unit is None and abs(latitude).max() <= np.pi / 2 and abs(longitude).max() <= 2 * np.pi:
        raise ValueError(
            "The coordinates are small enough to be radians. "
            "Pass --angles degrees or --angles radians."
        )
    unit = unit or "degrees"
    quarter = np.pi / 2 if unit == "radians" else 90.0
    for (name, values), kind, quarters in zip(
        features.items(), ("latitude", "longitude"), (1, 4), strict=True
    ):
        if (outside := abs(values) > quarters * quarter * (1 + 1e-6)).any():
            row = int(outside.argmax())
            raise ValueError(
                f"In {table.row_name(row)}, column {name!r}, {values[row]:g} is not a {kind} in "
                f"{unit}. Check --angles, and the order: --columns LATITUDE,LONGITUDE."
            )
    if unit == "radians":
        return features
    return {name: np.radians(values, dtype=np.float64) for name, values in features.items()}
