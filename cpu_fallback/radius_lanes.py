"""Vector steps for sums within a radius, in the manner of `lanes`."""

import math
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from cpu_fallback.lanes import LANES, Vectors, intrinsic

_I64, _F64 = ir.IntType(64), ir.DoubleType()
_FLOATS, _INTEGERS = ir.VectorType(_F64, LANES), ir.VectorType(_I64, LANES)

_LOG_2_HEAD = 0.693147180369123816490  # ends in zero bits, so a multiple of it is exact
_LOG_2_TAIL = 1.90821492927058770002e-10
_ROUNDER = 1.5 * 2.0**52 + 1023  # adding it leaves a rounded, biased exponent in the lowest bits
_DEGREE = 12  # of the series for exp on ±log(2) / 2: the rest is below 2e-16


def _constant(value: float) -> Any:
    return _FLOATS([value] * LANES)


def _call(builder: Any, name: str, *arguments: Any) -> Any:
    kind = ir.FunctionType(_FLOATS, [_FLOATS] * len(arguments))
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LANES}f64")
    return builder.call(function, arguments)


def _gaussian(builder: Any, squared: Any, scale: Any) -> Any:
    """exp(squared · scale), for products in -700..0, as a power of two times a short series."""
    power = builder.fmul(squared, scale)
    biased = _call(builder, "fmuladd", power, _constant(1 / math.log(2)), _constant(_ROUNDER))
    whole = builder.fsub(biased, _constant(_ROUNDER))
    for part in (_LOG_2_HEAD, _LOG_2_TAIL):
        power = _call(builder, "fmuladd", whole, _constant(-part), power)
    series = _constant(1 / math.factorial(_DEGREE))
    for degree in reversed(range(_DEGREE)):
        series = _call(builder, "fmuladd", series, power, _constant(1 / math.factorial(degree)))
    exponent = builder.shl(builder.bitcast(biased, _INTEGERS), _INTEGERS([52] * LANES))
    return builder.fmul(series, builder.bitcast(exponent, _FLOATS))


def _fuzzy(builder: Any, squared: Any, scale: Any) -> Any:
    """1 + √squared · scale."""
    return builder.fadd(_constant(1.0), builder.fmul(_call(builder, "sqrt", squared), scale))


def _adder(profile: Callable[[Any, Any, Any], Any]) -> Any:
    @intrinsic
    def add(
        _: Any, squared: Any, bound: Any, scale: Any, weights: Any, offset: Any, sums: Any
    ) -> Any:
        """Add weight times profile to each lane of `sums` whose squared distance is <= bound."""

        def body(*context: Any) -> Any:
            vectors = Vectors(*context)
            builder, start = vectors.builder, _I64(0)
            apart, last, factor, shares, at, totals = vectors.arguments
            apart = vectors.load(apart, start)
            terms = profile(builder, apart, vectors.repeat(factor))
            terms = builder.fmul(terms, vectors.load(shares, at))
            inside = builder.fcmp_ordered("<=", apart, vectors.repeat(last))
            terms = builder.select(inside, terms, _constant(0.0))
            vectors.store(builder.fadd(vectors.load(totals, start), terms), totals, start)
            return context[0].get_dummy_value()

        return types.void(squared, types.float64, types.float64, weights, offset, sums), body

    return add


add_cutoff = _adder(lambda *_: _constant(1.0))
add_gaussian = _adder(_gaussian)
add_fuzzy = _adder(_fuzzy)


@intrinsic
def corner_distances(
    _: Any, boxes: Any, node: Any, query: Any, n_columns: Any, bound: Any, out: Any, offset: Any
) -> Any:
    """Do as `box_distances` for each box's farthest corner: a bit means wholly in bound."""

    def body(*context: Any) -> Any:
        vectors = Vectors(*context)
        builder, data = vectors.builder, vectors.arguments[0]

        def gap(at: Any, x: Any) -> Any:
            above = builder.fsub(vectors.load(data, builder.add(at, _I64(LANES))), x)
            return vectors.larger(builder.fsub(x, vectors.load(data, at)), above)

        return vectors.sum_squares(gap, 2)

    return types.int64(boxes, node, query, n_columns, types.float64, out, offset), body
