"""Read the input of `cluster` or `predict`: one set of rules for both."""

from argparse import Namespace
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from gpudpc import progress
from gpudpc.cli.outputs import output_suffix
from gpudpc.tables.coordinates import find_coordinates, in_radians
from gpudpc.tables.delimited import TextOptions
from gpudpc.tables.features import (
    Features,
    found_features,
    is_whole_matrix,
    named_features,
    refuse_totals,
    side_by_side,
)
from gpudpc.tables.reading import read_table
from gpudpc.tables.table import Column, Table, is_unnamed, listed
from gpudpc.tables.writing import kept_columns


class Choice(NamedTuple):
    """The columns that a command takes from a table."""

    features: Features
    reasons: dict[str, str]  # why others are left out, where that is not the user's own choice
    weights: np.ndarray | None = None


class Input(NamedTuple):
    """What a command needs of its table, so that the text can be let go before the fit."""

    rows: Any  # (n, len(names))
    names: list[str]
    weights: np.ndarray | None
    left_out: dict[str, str]
    kept: dict[str, Column]
    notes: list[str]


def read_input(arguments: Namespace, model: Any, choose: Callable[..., Choice]) -> Input:
    """Read the input file, taking the columns that `choose(table, arguments, model)` picks."""
    if arguments.angles and model.metric != "haversine":
        raise ValueError("--angles applies only to the haversine metric.")
    if model.n_jobs is not None and model.n_jobs > 0:
        pa.set_cpu_count(model.n_jobs)
    try:
        with progress.shown(model.verbose):
            progress.stage("reading")
            return _read(arguments, model, choose)
    except (ValueError, OSError) as error:
        raise ValueError(f"{arguments.input}: {error}") from error
    finally:
        pa.default_memory_pool().release_unused()


def _read(arguments: Namespace, model: Any, choose: Callable[..., Choice]) -> Input:
    options = TextOptions(*(getattr(arguments, name) for name in TextOptions._fields))
    table = read_table(arguments.input, options)
    features, reasons, weights = choose(table, arguments, model)
    refuse_totals(table, features)
    copied = list(table.columns) if arguments.keep_all else table.find(arguments.keep)
    kept = kept_columns(table, copied, features, output_suffix(arguments.output))
    if model.metric == "haversine":
        features = in_radians(table, features, arguments.angles)
        table.notes.append(f"latitude and longitude in {arguments.angles or 'degrees'}")
    left_out = {name: reasons.get(name, "") for name in table.columns if name not in features}
    if is_whole_matrix(table, features):
        rows = table.matrix
    else:
        table.columns.clear()  # text takes more room than its numbers
        pa.default_memory_pool().release_unused()
        rows = side_by_side(features)
    return Input(rows, list(features), weights, left_out, kept, table.notes)


def columns_to_fit(table: Table, arguments: Namespace, model: Any) -> Choice:
    """Choose what `cluster` uses: the columns that the user names, or else the measurements."""
    reasons = {}
    weights = None
    if arguments.weights is not None:
        name, weights = next(iter(named_features(table, table.find([arguments.weights])).items()))
        if (weights < 0).any():
            row = table.row_name(int((weights < 0).argmax()))
            raise ValueError(f"In {row}, column {name!r}, the weight is negative.")
        reasons[name] = "weights"
    excluded = {*table.find(arguments.exclude), *reasons}
    names = table.find(arguments.columns) or [each for each in table.columns if each not in reasons]
    names = [name for name in names if name not in excluded or name in reasons]
    if not names:
        raise ValueError("No column is left to cluster.")

    coordinates = find_coordinates(names) if model.metric == "haversine" else []
    if coordinates and len(arguments.columns) <= 2:
        return Choice(named_features(table, coordinates), reasons, weights)
    if arguments.columns:
        return Choice(named_features(table, names), reasons, weights)
    width = table.n_rows if model.metric == "precomputed" else None
    features, left_out = found_features(table, names, width)
    return Choice(features, reasons | left_out, weights)


def columns_to_predict(table: Table, arguments: Namespace, model: Any) -> Choice:
    """Choose what `predict` uses: the model's columns by name, or by place if it has no names."""
    known = list(getattr(model, "feature_names_in_", []))
    reasons: dict[str, str] = {}
    if arguments.columns:
        features = named_features(table, table.find(arguments.columns))
    elif known:
        features = named_features(table, _places_of(known, table))
    elif model.metric == "haversine" and (coordinates := find_coordinates(table.columns)):
        features = named_features(table, coordinates)
    else:
        features, reasons = found_features(table, list(table.columns), model.n_features_in_)
    if len(features) != model.n_features_in_:
        raise ValueError(
            f"The model takes {model.n_features_in_} column(s), not {len(features)} "
            f"({listed(list(features))}). Name them with --columns."
        )
    return Choice(features, reasons)


def _places_of(known: list[str], table: Table) -> list[str]:
    """Find the model's columns by name alone: a name such as "2" must not be taken for a place."""
    folded = {name.casefold() for name in table.columns}
    if missing := [name for name in known if name.strip().casefold() not in folded]:
        unnamed = all(map(is_unnamed, table.columns))
        has = "has no column names" if unnamed else f"lacks {listed(missing)}"
        raise ValueError(
            f"The model takes the columns {listed(known)}, and the file {has}. Name the columns "
            "to use, in that order, with --columns."
        )
    return table.find(known)
