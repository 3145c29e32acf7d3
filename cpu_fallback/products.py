"""Products of rows that are rounded to 16-bit whole numbers, in the manner of `lanes`.

A processor multiplies those twice as fast as float32, and their sums are exact. Each row has its
own unit, so its rounding error is a fixed share of its length. The products become bits while they
are still in registers, where BLAS would store a whole tile of them.
"""

import math
from functools import partial
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from cpu_fallback.jit import helper, jit
from cpu_fallback.lanes import LANES, Vectors, intrinsic

ROWS = 6  # queries at once; their sums fill 12 of AVX2's 16 registers
SHORTEST = 1e-15  # a shorter row rounds to zero
_LONGEST = 1e17  # a longer row may overflow its scores
_MOST_EXPONENT = 400  # of the scale, so that no row whose squares underflow seems long
_UNITS = 32000  # in a row's length, so that a product fits 32 bits

_I16, _I32, _I64, _SINGLE = ir.IntType(16), ir.IntType(32), ir.IntType(64), ir.FloatType()
_SUMS, _SINGLES = ir.VectorType(_I32, LANES), ir.VectorType(_SINGLE, LANES)


@helper
def rounding_share(n_columns: int) -> float:
    """Bound how far rounding moves a row, as a share of its length."""
    return 0.51 * math.sqrt(n_columns) / _UNITS


@partial(helper, fastmath={"reassoc"})  # any unit near the right one will do
def _squared_length(row: np.ndarray, centre: np.ndarray) -> float:
    total = 0.0
    for column in range(np.uint64(len(row))):
        total += (np.float64(row[column]) - centre[column]) ** 2
    return total


@helper
def round_row(
    row: np.ndarray, centre: np.ndarray, scale: float, whole: np.ndarray
) -> tuple[float, float]:
    """Round `(row - centre) * scale` to `whole` units; return the unit and the squared length.

    The length of a row that is too long is NaN, which passes every test of a bound.
    """
    length = math.sqrt(_squared_length(row, centre))
    if not SHORTEST < length * scale < _LONGEST:
        for column in range(np.uint64(len(row))):
            whole[column] = 0
        return 0.0, 0.0 if length * scale <= SHORTEST else math.nan
    factor, total = _UNITS / length, np.int32(0)
    for column in range(np.uint64(len(row))):
        value = np.int32(np.rint((np.float64(row[column]) - centre[column]) * factor))
        whole[column], total = value, np.int32(total + value * value)
    unit = scale / factor
    return unit, total * unit * unit


@jit
def round_block(block: np.ndarray) -> tuple[np.ndarray, float, np.ndarray, np.ndarray]:
    """Return a centre, a scale that brings the block to about 1, and what `score` needs of it."""
    size, d = block.shape
    centre, reach = np.empty(d), 0.0
    for column in range(d):
        centre[column] = block[size // 2, column]
    for row in range(0, size, size // 4 + 1):
        for column in range(d):
            reach = max(reach, abs(block[row, column] - centre[column]))
    scale = math.ldexp(1.0, min(-math.frexp(reach)[1], _MOST_EXPONENT))

    n_leaves, n_pairs = -(-size // LANES), -(-d // 2)
    leaves = np.empty((n_leaves, n_pairs, LANES), np.int32)
    terms, paired = np.empty((n_leaves, 2, LANES), np.float32), np.zeros((LANES, n_pairs), np.int32)
    whole = paired.view(np.int16)
    for leaf in range(n_leaves):
        for lane in range(LANES):
            unit, norm = 0.0, math.inf  # a spare lane scores lowest
            if leaf * LANES + lane < size:
                unit, norm = round_row(block[leaf * LANES + lane], centre, scale, whole[lane])
            terms[leaf, 0, lane], terms[leaf, 1, lane] = unit, norm / 2
        for pair in range(np.uint64(n_pairs)):
            for lane in range(LANES):
                leaves[leaf, pair, lane] = paired[lane, pair]
    return centre, scale, leaves, terms


def _pair_products(vectors: Vectors, has_avx2: bool, points: Any, query: Any) -> Any:
    """Multiply each pair of int16 in `points` by the pair that `query` points to, and add them."""
    builder, shorts = vectors.builder, ir.VectorType(_I16, LANES)
    if has_avx2:  # it has one step for this, which LLVM does not find by itself
        kind = ir.FunctionType(ir.VectorType(_I32, LANES // 2), [shorts, shorts])
        step = cgutils.get_or_insert_function(builder.module, kind, "llvm.x86.avx2.pmadd.wd")
        repeated = builder.bitcast(vectors.repeat(builder.load(query), LANES // 2), shorts)
        halves = (vectors.pick(points, range(i, i + LANES // 2)) for i in (0, LANES // 2))
        sums = (builder.call(step, [builder.bitcast(half, shorts), repeated]) for half in halves)
        return builder.shuffle_vector(*sums, _SUMS(list(range(LANES))))
    points = builder.bitcast(points, ir.VectorType(_I16, 2 * LANES))
    query, terms = builder.bitcast(query, _I16.as_pointer()), []
    for i in (0, 1):
        factor = vectors.repeat(builder.load(builder.gep(query, [_I64(i)])))
        sides = (vectors.pick(points, range(i, 2 * LANES, 2)), factor)
        terms.append(builder.mul(*(builder.sext(side, _SUMS) for side in sides)))
    return builder.add(*terms)


@intrinsic
def _score_leaf(
    _: Any,
    queries: Any,
    query_terms: Any,
    leaves: Any,
    point_terms: Any,
    n_pairs: Any,
    leaf: Any,
    stride: Any,
    out: Any,
) -> Any:
    is_scores = out.dtype == types.float32

    def body(*context: Any) -> Any:
        vectors = Vectors(*context)
        builder, has_avx2 = vectors.builder, "+avx2" in context[0].codegen().magic_tuple()[2]
        queries, query_terms, leaves, point_terms, n_pairs, leaf, stride, out = vectors.arguments
        sums = [cgutils.alloca_once_value(builder, _SUMS([0] * LANES)) for _ in range(ROWS)]
        with cgutils.for_range(builder, n_pairs) as pair:
            # An empty instruction stops LLVM from unrolling, which would spill the sums.
            builder.asm(ir.FunctionType(ir.VoidType(), []), "", "", [], side_effect=True)
            at = builder.mul(builder.add(builder.mul(leaf, n_pairs), pair.index), _I64(LANES))
            points = vectors.load(leaves, at)
            for row, total in enumerate(sums):
                at = builder.add(builder.mul(n_pairs, _I64(row)), pair.index)
                products = _pair_products(vectors, has_avx2, points, builder.gep(queries, [at]))
                builder.store(builder.add(builder.load(total), products), total)
        first = builder.mul(leaf, _I64(2 * LANES))
        units, halves = (vectors.load(point_terms, builder.add(first, _I64(i))) for i in (0, LANES))
        for row, total in enumerate(sums):
            unit, floor = (
                vectors.repeat(builder.load(builder.gep(query_terms, [_I64(2 * row + i)])))
                for i in (0, 1)
            )
            products = builder.fmul(builder.sitofp(builder.load(total), _SINGLES), units)
            scores = vectors.call("fmuladd", products, unit, builder.fneg(halves))
            at = builder.add(builder.mul(stride, _I64(row)), leaf)
            if is_scores:
                vectors.store(scores, out, builder.mul(at, _I64(LANES)))
            else:
                passed = builder.fcmp_unordered(">=", scores, floor)
                place = builder.gep(builder.bitcast(out, _I16.as_pointer()), [at])
                builder.store(builder.bitcast(passed, _I16), place)
        return context[0].get_dummy_value()

    return types.void(queries, query_terms, leaves, point_terms, n_pairs, leaf, stride, out), body


@helper
def score(
    queries: np.ndarray,
    query_terms: np.ndarray,
    leaves: np.ndarray,
    point_terms: np.ndarray,
    out: np.ndarray,
) -> None:
    """Find the scores q·p - |p|²/2 of `ROWS` queries with many points.

    An int32 holds two columns. `queries` is (ROWS, d / 2), with a unit and a floor for each in
    `query_terms`. `leaves` is (n, d / 2, 16), with units and |p|²/2 in `point_terms` (n, 2, 16).
    A row of `out` has a multiple of 64 places. It gets the scores if it is float32, and if it is
    int64 a bit for each that is NaN or not below the floor.
    """
    n_pairs, stride = queries.shape[1], -(-len(leaves) // 4) * 4
    for leaf in range(len(leaves)):
        _score_leaf(queries, query_terms, leaves, point_terms, n_pairs, leaf, stride, out)
