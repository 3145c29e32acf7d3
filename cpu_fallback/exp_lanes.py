"""The exponential function on 16 values at once, in the manner of `lanes`."""

import math
from typing import Any

from llvmlite import ir
from numba import types

from cpu_fallback.lanes import LANES, Vectors, intrinsic

_INTEGERS = ir.VectorType(ir.IntType(64), LANES)
_LOG_2_HEAD = 0.693147180369123816490  # ends in zero bits, so a multiple of it is exact
_LOG_2_TAIL = 1.90821492927058770002e-10
_ROUNDER = 1.5 * 2.0**52 + 1023  # adding it leaves a rounded, biased exponent in the lowest bits
_DEGREE = 12  # of the series for exp on ±log(2) / 2: the rest is below 2e-16
_LOWEST = -700.0


def exponential(vectors: Vectors, power: Any) -> Any:
    """Return exp(power), for powers in -700..0, as a power of two times a short series."""
    builder, constant = vectors.builder, vectors.constant
    biased = vectors.call("fmuladd", power, constant(1 / math.log(2)), constant(_ROUNDER))
    whole = builder.fsub(biased, constant(_ROUNDER))
    for part in (_LOG_2_HEAD, _LOG_2_TAIL):
        power = vectors.call("fmuladd", whole, constant(-part), power)
    series = constant(1 / math.factorial(_DEGREE))
    for degree in reversed(range(_DEGREE)):
        series = vectors.call("fmuladd", series, power, constant(1 / math.factorial(degree)))
    exponent = builder.shl(builder.bitcast(biased, _INTEGERS), _INTEGERS([52] * LANES))
    return builder.fmul(series, builder.bitcast(exponent, series.type))


@intrinsic
def exponentiate(_: Any, values: Any, offset: Any) -> Any:
    """Replace each value, of at most 0, by its exp. One below -700 counts as that."""

    def body(*context: Any) -> Any:
        vectors = Vectors(*context)
        data, at = vectors.arguments
        power = vectors.larger(vectors.load(data, at), vectors.constant(_LOWEST))
        vectors.store(exponential(vectors, power), data, at)
        return context[0].get_dummy_value()

    return types.void(values, offset), body
