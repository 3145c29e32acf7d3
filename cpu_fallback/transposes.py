"""Read rows from anywhere so that each becomes a lane, for the body of an intrinsic."""

from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba.core import cgutils

from cpu_fallback.lanes import Vectors

SIDE = 4  # of a transposed square
QUAD = ir.VectorType(ir.DoubleType(), SIDE)

_I64 = ir.IntType(64)


def row_address(vectors: Vectors, matrix: Any, d: Any, numbers: Any, place: Any) -> Any:
    """Return the start of the row of a matrix that the int32 `numbers[place]` names."""
    builder = vectors.builder
    number = builder.zext(builder.load(builder.gep(numbers, [place])), _I64)
    return builder.gep(matrix, [builder.mul(number, d)])


def each_difference(
    vectors: Vectors, pairs: Sequence[tuple[Any, Any]], d: Any, use: Callable[[int, Any, Any], None]
) -> None:
    """Call `use(group, column, differences)` on each four pairs of rows, in column order.

    A pair is two addresses of float32 or float64 rows, and the differences are float64.
    """
    builder = vectors.builder

    def step(column: Any, width: int) -> None:
        wide = ir.VectorType(ir.DoubleType(), width)
        for group in range(len(pairs) // SIDE):
            rows = [
                builder.fsub(*(builder.fpext(vectors.load(r, column, width), wide) for r in pair))
                for pair in pairs[group * SIDE : (group + 1) * SIDE]
            ]
            halves = [vectors.pick(range(2 * width), *rows[i : i + 2]) for i in (0, 2)]
            for i in range(width):
                differences = vectors.pick(range(i, SIDE * width, width), *halves)
                use(group, builder.add(column, _I64(i)), differences)

    even = builder.and_(d, _I64(-SIDE))
    for start, stop, width in ((_I64(0), even, SIDE), (even, d, 1)):
        with cgutils.for_range_slice(builder, start, stop, _I64(width)) as (column, _):
            step(column, width)
