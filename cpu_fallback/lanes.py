"""Vector steps for compiled code, which Numba's loop vectoriser does not find by itself.

Each works on 16 values side by side and has no branch. LLVM lowers them to whatever the processor
offers. The lanes are different points, so each distance still adds its columns in order. Arrays
are contiguous, and an offset counts elements from an array's start, whatever its shape.
"""

import math
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

LANES = 16
WORD = 64  # bits
_CACHE_LINE = 64  # bytes
LIST_STEP = 4  # a sorted list's length is a multiple of this

intrinsic: Callable[[Any], Callable[..., Any]] = extending.intrinsic
_I32, _I64 = ir.IntType(32), ir.IntType(64)
_FLOATS = ir.VectorType(ir.DoubleType(), LANES)


class Vectors:
    """Loads and stores of vectors, for one intrinsic's body."""

    def __init__(self, context: Any, builder: Any, signature: Any, values: Any) -> None:
        self.builder = builder
        self.arguments = [
            context.make_array(kind)(context, builder, value).data
            if isinstance(kind, types.Array)
            else context.cast(builder, value, kind, types.int64)
            if isinstance(kind, types.Integer)
            else value
            for kind, value in zip(signature.args, values, strict=True)
        ]

    def _address(self, data: Any, offset: Any, width: int) -> Any:
        kind = ir.VectorType(data.type.pointee, width)
        return self.builder.bitcast(self.builder.gep(data, [offset]), kind.as_pointer())

    def load(self, data: Any, offset: Any, width: int = LANES) -> Any:
        return self.builder.load(self._address(data, offset, width), align=4)

    def store(self, vector: Any, data: Any, offset: Any) -> None:
        self.builder.store(vector, self._address(data, offset, vector.type.count), align=4)

    def opaque(self, offset: Any) -> Any:
        """Hide an offset from LLVM behind an empty instruction.

        If it saw that a vector is stored where it was loaded, it would use a masked store, which
        is very slow on AMD.
        """
        kind = ir.FunctionType(_I64, [_I64])
        return self.builder.asm(kind, "", "=r,0", [offset], side_effect=False)

    def repeat(self, value: Any, width: int = LANES) -> Any:
        blank = ir.Constant(ir.VectorType(value.type, width), None)
        first = self.builder.insert_element(blank, value, _I32(0))
        return self.builder.shuffle_vector(first, blank, ir.VectorType(_I32, width)([0] * width))

    def pick(self, lanes: range, *sides: Any) -> Any:
        """Take some lanes of one vector, or of two side by side."""
        places = ir.VectorType(_I32, len(lanes))(list(lanes))
        return self.builder.shuffle_vector(sides[0], sides[-1], places)

    def constant(self, value: float) -> Any:
        return _FLOATS([value] * LANES)

    def call(self, name: str, *arguments: Any) -> Any:
        """Apply one of LLVM's own functions to vectors of one kind of float."""
        vector = arguments[0].type
        kind = ir.FunctionType(vector, [vector] * len(arguments))
        name = f"llvm.{name}.v{LANES}{vector.element.intrinsic_name}"
        function = cgutils.get_or_insert_function(self.builder.module, kind, name)
        return self.builder.call(function, arguments)

    def bits(self, flags: Any) -> Any:
        return self.builder.zext(self.builder.bitcast(flags, ir.IntType(LANES)), _I64)

    def larger(self, first: Any, second: Any) -> Any:
        """Return the larger in each lane, or `second` where either is NaN."""
        return self.builder.select(self.builder.fcmp_ordered(">", first, second), first, second)

    def outside(self, x: Any, low: Any, high: Any) -> Any:
        """Return how far x is outside `low..high`; NaN where that range ends at NaN."""
        below = self.larger(self.builder.fsub(low, x), ir.Constant(x.type, None))
        return self.larger(below, self.builder.fsub(x, high))

    def add_squares(self, n_columns: Any, apart: Callable[[Any], Any]) -> Any:
        """Sum `apart(column)` squared, from the first column to the last."""
        builder = self.builder
        total = cgutils.alloca_once_value(builder, self.constant(0.0))
        with cgutils.for_range(builder, n_columns) as column:
            gap = apart(column.index)
            builder.store(builder.fadd(builder.load(total), builder.fmul(gap, gap)), total)
        return builder.load(total)

    def sum_squares(self, gap: Callable[[Any, Any], Any], rows_per_column: int) -> Any:
        """Sum `gap(offset, coordinate)` squared over columns; store it, and mask it by bound."""
        builder = self.builder
        _, group, query, n_columns, bound, out, out_offset = self.arguments
        step = _I64(LANES * rows_per_column)
        start = builder.mul(builder.mul(group, n_columns), step)

        def apart(column: Any) -> Any:
            coordinate = self.repeat(builder.load(builder.gep(query, [column])))
            return gap(builder.add(start, builder.mul(column, step)), coordinate)

        total = self.add_squares(n_columns, apart)
        self.store(total, out, out_offset)
        return self.bits(builder.fcmp_ordered("<=", total, self.repeat(bound)))


@intrinsic
def leaf_distances(
    _: Any, leaves: Any, leaf: Any, query: Any, n_columns: Any, bound: Any, out: Any, offset: Any
) -> Any:
    """Write the squared distances to `leaves[leaf]` (d, 16); return a bit for each <= bound."""

    def body(*context: Any) -> Any:
        vectors = Vectors(*context)
        data = vectors.arguments[0]
        return vectors.sum_squares(lambda at, x: vectors.builder.fsub(vectors.load(data, at), x), 1)

    return types.int64(leaves, leaf, query, n_columns, types.float64, out, offset), body


@intrinsic
def box_distances(
    _: Any, boxes: Any, node: Any, query: Any, n_columns: Any, bound: Any, out: Any, offset: Any
) -> Any:
    """Do as `leaf_distances` for `boxes[node]` (d, 2, 16). A box that ends at NaN gets no bit."""

    def body(*context: Any) -> Any:
        vectors = Vectors(*context)
        builder, data = vectors.builder, vectors.arguments[0]

        def gap(at: Any, x: Any) -> Any:
            ends = (vectors.load(data, builder.add(at, _I64(end))) for end in (0, LANES))
            return vectors.outside(x, *ends)

        return vectors.sum_squares(gap, 2)

    return types.int64(boxes, node, query, n_columns, types.float64, out, offset), body


@intrinsic
def not_below(_: Any, values: Any, offset: Any, floor: Any) -> Any:
    """Return a bit for each of 64 float32 values that is at least `floor`, or is NaN."""

    def body(*context: Any) -> Any:
        vectors = Vectors(*context)
        data, at, floor = vectors.arguments
        sides = vectors.load(data, at, WORD), vectors.repeat(floor, WORD)
        return vectors.builder.bitcast(vectors.builder.fcmp_unordered(">=", *sides), _I64)

    return types.int64(values, offset, types.float32), body


@intrinsic
def equal_to(_: Any, values: Any, offset: Any, wanted: Any) -> Any:
    """Return a bit for each int32 value that equals `wanted`."""

    def body(*context: Any) -> Any:
        vectors = Vectors(*context)
        builder, (data, at, wanted) = vectors.builder, vectors.arguments
        repeated = vectors.repeat(builder.trunc(wanted, _I32))
        return vectors.bits(builder.icmp_signed("==", vectors.load(data, at), repeated))

    return types.int64(values, offset, wanted), body


@intrinsic
def largest_of(_: Any, values: Any, first: Any, stop: Any, step: Any, tops: Any) -> Any:
    """Set each `tops[first + i]` to the largest float32 in `values[first + i:stop:step]`.

    NaN is passed over, and the largest of none is minus infinity.
    """

    def body(*context: Any) -> Any:
        vectors = Vectors(*context)
        builder, (values, first, stop, step, tops) = vectors.builder, vectors.arguments
        top = cgutils.alloca_once_value(builder, vectors.repeat(ir.FloatType()(-math.inf)))
        with cgutils.for_range_slice(builder, first, stop, step) as (at, _):
            builder.store(vectors.larger(vectors.load(values, at), builder.load(top)), top)
        vectors.store(builder.load(top), tops, first)
        return context[0].get_dummy_value()

    return types.void(values, first, stop, step, tops), body


@intrinsic
def count_less(_: Any, keys: Any, at: Any, start: Any, stop: Any, ranks: Any) -> Any:
    """Set `ranks[at + i]` to the number of float32 `keys[start:stop]` below `keys[at + i]`."""

    def body(*context: Any) -> Any:
        vectors = Vectors(*context)
        builder, (keys, at, start, stop, ranks) = vectors.builder, vectors.arguments
        own, kind = vectors.load(keys, at), ir.VectorType(_I32, LANES)
        counts = cgutils.alloca_once_value(builder, kind(None))
        with cgutils.for_range_slice(builder, start, stop, _I64(1)) as (other, _):
            key = vectors.repeat(builder.load(builder.gep(keys, [other])))
            less = builder.zext(builder.fcmp_ordered("<", key, own), kind)
            builder.store(builder.add(builder.load(counts), less), counts)
        vectors.store(builder.load(counts), ranks, at)
        return context[0].get_dummy_value()

    return types.void(keys, at, start, stop, ranks), body


@intrinsic
def insert_sorted(_: Any, values: Any, tags: Any, n_steps: Any, value: Any, tag: Any) -> Any:
    """Put (value, tag) in its place in an ascending list of such pairs, and drop the last."""

    def body(*context: Any) -> Any:
        vectors = Vectors(*context)
        builder = vectors.builder
        value_list, tag_list, steps, *pair = vectors.arguments
        new = [vectors.repeat(part, LIST_STEP) for part in pair]
        shift = ir.VectorType(_I32, LIST_STEP)(list(range(LIST_STEP - 1, 2 * LIST_STEP - 1)))
        carried = [cgutils.alloca_once_value(builder, part) for part in new]
        with cgutils.for_range(builder, steps) as step:
            at = builder.mul(step.index, _I64(LIST_STEP))
            old = [vectors.load(data, at, LIST_STEP) for data in (value_list, tag_list)]
            tied = builder.and_(
                builder.fcmp_ordered("==", new[0], old[0]), builder.icmp_signed("<", new[1], old[1])
            )
            moves = builder.or_(builder.fcmp_ordered("<", new[0], old[0]), tied)
            at = vectors.opaque(at)
            # A slot that the new pair precedes takes the later of it and the slot before.
            lists = (value_list, tag_list)
            for data, was, now, carry in zip(lists, old, new, carried, strict=True):
                later = builder.select(moves, was, now)
                shifted = builder.shuffle_vector(builder.load(carry), later, shift)
                builder.store(later, carry)
                vectors.store(builder.select(moves, shifted, was), data, at)
        return context[0].get_dummy_value()

    return types.void(values, tags, n_steps, types.float64, types.int64), body


@intrinsic
def lowest_bit(_: Any, mask: Any) -> Any:
    """Return the place of the lowest set bit."""

    def body(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.cttz(values[0], ir.IntType(1)(1))

    return types.int64(types.int64), body


@intrinsic
def prefetch(_: Any, row: Any) -> Any:
    """Start to load an array into the cache, and do not wait for it."""

    def body(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        array = context.make_array(row)(context, builder, values[0])
        start = builder.bitcast(array.data, cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [start.type, _I32, _I32, _I32])
        fetch = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        stop = builder.add(builder.mul(array.nitems, array.itemsize), _I64(_CACHE_LINE - 1))
        with cgutils.for_range_slice(builder, _I64(0), stop, _I64(_CACHE_LINE)) as (at, _):
            builder.call(fetch, [builder.gep(start, [at]), _I32(0), _I32(3), _I32(1)])
        return context.get_dummy_value()

    return types.void(row), body
