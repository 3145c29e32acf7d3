"""Vector steps that carry several searches along an edge at once.

`rows` is a contiguous float64 matrix: a row for each point, and a column for each search.
"""

import math
from typing import Any

from llvmlite import ir
from numba import types

from cpu_fallback.lanes import Vectors, intrinsic

WIDTH = 8

_I32, _I64 = ir.IntType(32), ir.IntType(64)


def _row(vectors: Vectors, row: Any) -> Any:
    return vectors.load(vectors.arguments[0], vectors.builder.mul(row, _I64(WIDTH)), WIDTH)


def _offers(vectors: Vectors) -> tuple[Any, Any, Any]:
    """Return row `head` plus the length, row `tail`, and where the first is lower."""
    _, head, tail, length = vectors.arguments
    new = vectors.builder.fadd(_row(vectors, head), vectors.repeat(length, WIDTH))
    old = _row(vectors, tail)
    return new, old, vectors.builder.fcmp_ordered("<", new, old)


def _largest(vectors: Vectors, values: Any) -> Any:
    builder = vectors.builder
    while (half := values.type.count // 2) > 0:
        masks = (ir.VectorType(_I32, half)(list(range(at, at + half))) for at in (0, half))
        values = vectors.larger(*(builder.shuffle_vector(values, values, mask) for mask in masks))
    return builder.extract_element(values, _I32(0))


@intrinsic
def relax(_: Any, rows: Any, head: Any, tail: Any, length: Any) -> Any:
    """Lower row `tail` to row `head` plus a length; return whether any column fell."""

    def body(*context: Any) -> Any:
        vectors = Vectors(*context)
        builder, (data, _, tail, _) = vectors.builder, vectors.arguments
        new, old, falls = _offers(vectors)
        at = builder.mul(vectors.opaque(tail), _I64(WIDTH))
        vectors.store(builder.select(falls, new, old), data, at)
        bits = builder.bitcast(falls, ir.IntType(WIDTH))
        return builder.icmp_unsigned("!=", bits, bits.type(0))

    return types.boolean(rows, head, tail, types.float64), body


@intrinsic
def least_fall(_: Any, rows: Any, head: Any, tail: Any, length: Any) -> Any:
    """Return the least value that `relax` would write, or infinity if it would write none."""

    def body(*context: Any) -> Any:
        vectors = Vectors(*context)
        builder = vectors.builder
        new, _, falls = _offers(vectors)
        negated = builder.select(falls, builder.fneg(new), new.type([-math.inf] * WIDTH))
        return builder.fneg(_largest(vectors, negated))

    return types.float64(rows, head, tail, types.float64), body


@intrinsic
def largest_gap(_: Any, rows: Any, high: Any, low: Any) -> Any:
    """Return the largest entry of row `high` less row `low`."""

    def body(*context: Any) -> Any:
        vectors = Vectors(*context)
        _, high, low = vectors.arguments
        return _largest(vectors, vectors.builder.fsub(_row(vectors, high), _row(vectors, low)))

    return types.float64(rows, high, low), body


@intrinsic
def copy_row(_: Any, rows: Any, source: Any, target: Any) -> Any:
    """Set row `target` to row `source`."""

    def body(*context: Any) -> Any:
        vectors = Vectors(*context)
        data, source, target = vectors.arguments
        vectors.store(_row(vectors, source), data, vectors.builder.mul(target, _I64(WIDTH)))
        return context[0].get_dummy_value()

    return types.void(rows, source, target), body
