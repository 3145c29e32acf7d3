"""Round rows to 16-bit whole numbers, 16 rows to a leaf, for `products`.

Each row has its own unit, so rounding moves it by a fixed share of its length.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from cpu_fallback.jit import helper, jit
from cpu_fallback.lanes import LANES, Vectors, intrinsic
from cpu_fallback.transposes import QUAD, SIDE, each_difference, row_address

SHORTEST = 1e-15  # a shorter row rounds to zero
_LONGEST = 1e17  # a longer row may overflow; its square is NaN, which passes every test of a bound
_UNITS = 32000  # in a row's length, so that a product fits 32 bits
_SHIFTER = 1.5 * 2**23  # added to a float32, it leaves the nearest whole number in the low bits

_I64, _SINGLE = ir.IntType(64), ir.FloatType()
_WHOLE, _SINGLES = ir.VectorType(ir.IntType(32), LANES), ir.VectorType(_SINGLE, LANES)


class Rounded(NamedTuple):
    """Rows in leaves. The last row also fills the spare lanes."""

    leaves: np.ndarray  # (n, d / 2, 16); an int32 holds two columns of one row
    terms: np.ndarray  # (n, 2, 16) float32: the unit, and half of the rounded length squared


@helper
def rounding_share(n_columns: int) -> float:
    """Bound how far rounding moves a row, as a share of its length."""
    return 0.51 * math.sqrt(n_columns) / _UNITS


@intrinsic
def _centre(
    _: Any, matrix: Any, d: Any, rows: Any, first: Any, centre: Any, scale: Any, out: Any, sums: Any
) -> Any:
    """Fill four lanes of `out` (d, 16) with `(matrix[rows] - centre) * scale`, and sum squares."""

    def body(*context: Any) -> Any:
        vectors = Vectors(*context)
        builder, singles = vectors.builder, ir.VectorType(_SINGLE, SIDE)
        matrix, d, rows, first, centre, scale, out, sums = vectors.arguments
        places = (builder.add(first, _I64(i)) for i in range(SIDE))
        pairs = [(row_address(vectors, matrix, d, rows, place), centre) for place in places]
        total = cgutils.alloca_once_value(builder, QUAD(None))

        def keep(_: int, column: Any, apart: Any) -> None:
            scaled = builder.fmul(apart, vectors.repeat(scale, SIDE))
            builder.store(builder.fadd(builder.load(total), builder.fmul(scaled, scaled)), total)
            at = builder.add(builder.mul(column, _I64(LANES)), first)
            vectors.store(builder.fptrunc(scaled, singles), out, at)

        each_difference(vectors, pairs, d, keep)
        vectors.store(builder.fptrunc(builder.load(total), singles), sums, first)
        return context[0].get_dummy_value()

    return types.void(matrix, d, rows, first, centre, scale, out, sums), body


@intrinsic
def _round(_: Any, centred: Any, n_pairs: Any, leaf: Any, terms: Any) -> Any:
    """Fill a leaf and its terms, whose first row holds the squared lengths until then."""

    def body(*context: Any) -> Any:
        vectors = Vectors(*context)
        builder, (centred, n_pairs, leaf, terms) = vectors.builder, vectors.arguments
        zero, units, shifter, shortest, longest, half, nan = (
            _SINGLES([value] * LANES)
            for value in (0.0, _UNITS, _SHIFTER, SHORTEST, _LONGEST, 0.5, math.nan)
        )
        lengths = vectors.call("sqrt", vectors.load(terms, _I64(0)))
        is_long_enough = builder.fcmp_ordered(">", lengths, shortest)
        factors = builder.select(is_long_enough, builder.fdiv(units, lengths), zero)
        total = cgutils.alloca_once_value(builder, _WHOLE(None))

        def whole(column: Any) -> Any:
            values = vectors.load(centred, builder.mul(column, _I64(LANES)))
            shifted = vectors.call("fmuladd", values, factors, shifter)
            rounded = builder.sub(*(builder.bitcast(side, _WHOLE) for side in (shifted, shifter)))
            builder.store(builder.add(builder.load(total), builder.mul(rounded, rounded)), total)
            return rounded

        with cgutils.for_range(builder, n_pairs) as pair:
            first = builder.mul(pair.index, _I64(2))
            low = builder.and_(whole(first), _WHOLE([0xFFFF] * LANES))
            high = builder.shl(whole(builder.add(first, _I64(1))), _WHOLE([16] * LANES))
            vectors.store(builder.or_(low, high), leaf, builder.mul(pair.index, _I64(LANES)))
        unit, halves = builder.fdiv(lengths, units), builder.sitofp(builder.load(total), _SINGLES)
        for factor in (half, unit, unit):
            halves = builder.fmul(halves, factor)
        is_short_enough = builder.fcmp_ordered("<", lengths, longest)
        vectors.store(unit, terms, _I64(0))
        vectors.store(builder.select(is_short_enough, halves, nan), terms, _I64(LANES))
        return context[0].get_dummy_value()

    return types.void(centred, n_pairs, leaf, terms), body


@jit
def round_rows(
    matrix: np.ndarray, rows: np.ndarray, centre: np.ndarray, scale: float, n_leaves: int
) -> Rounded:
    """Round `(matrix[rows] - centre) * scale` into so many leaves."""
    d, n_pairs = len(centre), -(-len(centre) // 2)
    leaves = np.empty((n_leaves, n_pairs, LANES), np.int32)
    terms = np.empty((n_leaves, 2, LANES), np.float32)
    centred, picks = np.zeros((2 * n_pairs, LANES), np.float32), np.empty(LANES, np.int32)
    for leaf in range(n_leaves):
        for lane in range(LANES):
            picks[lane] = rows[np.uint64(min(leaf * LANES + lane, len(rows) - 1))]
        for first in range(0, LANES, SIDE):
            _centre(matrix, d, picks, first, centre, scale, centred, terms[leaf])
        _round(centred, n_pairs, leaves[leaf], terms[leaf])
    return Rounded(leaves, terms)
