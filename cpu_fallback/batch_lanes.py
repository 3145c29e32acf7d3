"""Vector steps whose lanes are 16 queries, in the manner of `lanes`.

A *code* is a scaled squared distance as the bits of a float32, with a tag in place of the lowest
`TAG_BITS`. Codes compare as unsigned integers, so a minimum carries its tag along. If two codes
differ above their tags, their exact distances are in the same order.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from cpu_fallback.lanes import LANES, Vectors, intrinsic

TAG_BITS = 11
TAGS = (1 << TAG_BITS) - 1
NO_CODE = 0x7F800000 | TAGS  # infinity, which is still below the code of NaN
MERGED = 4  # rows of codes that one pass over the lists takes in

_I32, _I64 = ir.IntType(32), ir.IntType(64)
_CODES = ir.VectorType(_I32, LANES)


def _codes(vectors: Vectors, gap: Callable[[Any, Any], Any]) -> Any:
    """Return the untagged codes of the sum over columns of `gap(column, queries)` squared."""
    builder, (queries, n_columns, scale, *_) = vectors.builder, vectors.arguments

    def apart(column: Any) -> Any:
        return gap(column, vectors.load(queries, builder.mul(column, _I64(LANES))))

    scaled = builder.fmul(vectors.add_squares(n_columns, apart), vectors.repeat(scale))
    bits = builder.bitcast(builder.fptrunc(scaled, ir.VectorType(ir.FloatType(), LANES)), _CODES)
    return builder.and_(bits, _CODES([~TAGS] * LANES))


def _any_up_to(vectors: Vectors, codes: Any, lists: Any, slot: Any) -> Any:
    builder = vectors.builder
    limits = vectors.load(lists, builder.mul(slot, _I64(LANES)))
    passed = vectors.bits(builder.icmp_unsigned("<=", codes, limits))
    return builder.icmp_unsigned("!=", passed, _I64(0))


@intrinsic
def code_point(
    _: Any,
    queries: Any,
    n_columns: Any,
    scale: Any,
    lists: Any,
    slot: Any,
    leaves: Any,
    offset: Any,
    tag: Any,
    out: Any,
    row: Any,
) -> Any:
    """Write the codes of the point at `offset` to `out[row]`; say if any may be within `slot`."""

    def body(*context: Any) -> Any:
        vectors = Vectors(*context)
        builder, (*_, lists, slot, leaves, offset, tag, out, row) = context[1], vectors.arguments

        def gap(column: Any, x: Any) -> Any:
            at = builder.add(offset, builder.mul(column, _I64(LANES)))
            return builder.fsub(vectors.repeat(builder.load(builder.gep(leaves, [at]))), x)

        codes = _codes(vectors, gap)
        tagged = builder.or_(codes, vectors.repeat(builder.trunc(tag, _I32)))
        vectors.store(tagged, out, builder.mul(row, _I64(LANES)))
        return _any_up_to(vectors, codes, lists, slot)

    kinds = (queries, n_columns, types.float64, lists, slot, leaves, offset, tag, out, row)
    return types.boolean(*kinds), body


@intrinsic
def box_in_reach(
    _: Any, queries: Any, n_columns: Any, scale: Any, lists: Any, slot: Any, boxes: Any, offset: Any
) -> Any:
    """Say whether the box at `offset` may hold a point within `slot` of any query's list."""

    def body(*context: Any) -> Any:
        vectors = Vectors(*context)
        builder, (*_, lists, slot, boxes, offset) = context[1], vectors.arguments

        def gap(column: Any, x: Any) -> Any:
            at = builder.add(offset, builder.mul(column, _I64(2 * LANES)))
            ends = (builder.gep(boxes, [builder.add(at, _I64(end))]) for end in (0, LANES))
            return vectors.outside(x, *(vectors.repeat(builder.load(end)) for end in ends))

        return _any_up_to(vectors, _codes(vectors, gap), lists, slot)

    return types.boolean(queries, n_columns, types.float64, lists, slot, boxes, offset), body


@intrinsic
def merge_codes(_: Any, lists: Any, n_slots: Any, codes: Any, row: Any) -> Any:
    """Put `MERGED` rows of codes into the ascending `lists` (slots, 16), and drop the last."""

    def body(*context: Any) -> Any:
        vectors = Vectors(*context)
        builder, (lists, n_slots, codes, row) = context[1], vectors.arguments
        starts = (builder.mul(builder.add(row, _I64(i)), _I64(LANES)) for i in range(MERGED))
        carried = [cgutils.alloca_once_value(builder, vectors.load(codes, at)) for at in starts]
        with cgutils.for_range(builder, n_slots) as slot:
            at = builder.mul(slot.index, _I64(LANES))
            held = vectors.load(lists, at)
            for carry in carried:
                new = builder.load(carry)
                less = builder.icmp_unsigned("<", new, held)
                builder.store(builder.select(less, held, new), carry)
                held = builder.select(less, new, held)
            vectors.store(held, lists, at)
        return context[0].get_dummy_value()

    return types.void(lists, n_slots, codes, row), body
