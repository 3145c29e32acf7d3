"""Float32 products of a few queries with many narrow points, in the manner of `lanes`.

On so few columns BLAS is slower, since it stores a whole tile of products. Here a few rows of them
stay in the first cache, where the scan reads them at once.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from cpu_fallback.jit import helper
from cpu_fallback.lanes import LANES, Vectors, intrinsic

ROWS = 6  # their sums fill 12 of AVX2's 16 registers

_I64, _SINGLES = ir.IntType(64), ir.VectorType(ir.FloatType(), LANES)


@intrinsic
def _multiply_leaf(
    _: Any, queries: Any, row: Any, leaves: Any, leaf: Any, d: Any, out: Any, width: Any
) -> Any:
    def body(*context: Any) -> Any:
        vectors = Vectors(*context)
        builder, (queries, row, leaves, leaf, d, out, width) = context[1], vectors.arguments
        sums = [cgutils.alloca_once_value(builder, _SINGLES([0.0] * LANES)) for _ in range(ROWS)]
        with cgutils.for_range(builder, d) as column:
            at = builder.mul(builder.add(builder.mul(leaf, d), column.index), _I64(LANES))
            points = vectors.load(leaves, at)
            for i, total in enumerate(sums):
                at = builder.add(builder.mul(builder.add(row, _I64(i)), d), column.index)
                query = vectors.repeat(builder.load(builder.gep(queries, [at])))
                builder.store(vectors.call("fmuladd", points, query, builder.load(total)), total)
        for i, total in enumerate(sums):
            at = builder.add(builder.mul(width, _I64(i)), builder.mul(leaf, _I64(LANES)))
            vectors.store(builder.load(total), out, at)
        return context[0].get_dummy_value()

    return types.void(queries, row, leaves, leaf, d, out, width), body


@helper
def multiply(queries: np.ndarray, row: int, leaves: np.ndarray, out: np.ndarray) -> None:
    """Fill `out` with the products of `ROWS` queries from `row` on, and `leaves` (n, d, 16)."""
    for leaf in range(len(leaves)):
        _multiply_leaf(queries, row, leaves, leaf, leaves.shape[1], out, out.shape[1])
