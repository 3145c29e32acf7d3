"""Vector steps for sums within a radius, in the manner of `lanes`."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types

from cpu_fallback.exp_lanes import exponential
from cpu_fallback.lanes import LANES, Vectors, intrinsic

_I64 = ir.IntType(64)


def _gaussian(vectors: Vectors, squared: Any, scale: Any) -> Any:
    """exp(squared · scale)."""
    return exponential(vectors, vectors.builder.fmul(squared, scale))


def _fuzzy(vectors: Vectors, squared: Any, scale: Any) -> Any:
    """1 + √squared · scale."""
    builder = vectors.builder
    return builder.fadd(vectors.constant(1.0), builder.fmul(vectors.call("sqrt", squared), scale))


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
            terms = profile(vectors, apart, vectors.repeat(factor))
            terms = builder.fmul(terms, vectors.load(shares, at))
            inside = builder.fcmp_ordered("<=", apart, vectors.repeat(last))
            terms = builder.select(inside, terms, vectors.constant(0.0))
            vectors.store(builder.fadd(vectors.load(totals, start), terms), totals, start)
            return context[0].get_dummy_value()

        return types.void(squared, types.float64, types.float64, weights, offset, sums), body

    return add


add_cutoff = _adder(lambda vectors, *_: vectors.constant(1.0))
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
