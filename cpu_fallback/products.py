"""Products of rounded rows, in the manner of `lanes`.

Many processors multiply 16-bit numbers faster than float32, with exact sums. The sums become bits
while they are still in registers, where BLAS would store a whole tile of them.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from cpu_fallback.jit import helper
from cpu_fallback.lanes import LANES, WORD, Vectors, intrinsic

ROWS = 4  # queries whose sums stay in registers
WORD_LEAVES = WORD // LANES

_I16, _I32, _I64, _SINGLE = ir.IntType(16), ir.IntType(32), ir.IntType(64), ir.FloatType()
_SUMS, _SINGLES = ir.VectorType(_I32, LANES), ir.VectorType(_SINGLE, LANES)
_LANES = _I64(LANES)


def _pair_products(vectors: Vectors, has_avx2: bool, points: Any, query: Any) -> Any:
    """Multiply each pair of int16 in `points` by the pair that `query` points to, and add them."""
    builder, shorts = vectors.builder, ir.VectorType(_I16, LANES)
    if has_avx2:  # it has one step for this, which LLVM does not find by itself
        kind = ir.FunctionType(ir.VectorType(_I32, LANES // 2), [shorts, shorts])
        step = cgutils.get_or_insert_function(builder.module, kind, "llvm.x86.avx2.pmadd.wd")
        repeated = builder.bitcast(vectors.repeat(builder.load(query), LANES // 2), shorts)
        halves = (vectors.pick(range(i, i + LANES // 2), points) for i in (0, LANES // 2))
        sums = (builder.call(step, [builder.bitcast(half, shorts), repeated]) for half in halves)
        return vectors.pick(range(LANES), *sums)
    points = builder.bitcast(points, ir.VectorType(_I16, 2 * LANES))
    query, terms = builder.bitcast(query, _I16.as_pointer()), []
    for i in (0, 1):
        factor = vectors.repeat(builder.load(builder.gep(query, [_I64(i)])))
        sides = (vectors.pick(range(i, 2 * LANES, 2), points), factor)
        terms.append(builder.mul(*(builder.sext(side, _SUMS) for side in sides)))
    return builder.add(*terms)


@intrinsic
def _score_word(
    _: Any,
    queries: Any,
    query_terms: Any,
    first: Any,
    leaves: Any,
    terms: Any,
    n_pairs: Any,
    out: Any,
    at: Any,
    stride: Any,
) -> Any:
    """Score four leaves. `at` is the first of them, and `stride` a row of `out` in leaves."""
    is_scores = out.dtype == types.float32

    def body(*context: Any) -> Any:
        vectors = Vectors(*context)
        builder, features = vectors.builder, context[0].codegen().magic_tuple()[2]
        queries, query_terms, first, leaves, terms, n_pairs, out, at, stride = vectors.arguments
        together = WORD_LEAVES if "+avx512bw" in features else 1  # as many as the registers hold

        def multiply(start: Any) -> list[list[Any]]:
            sums = [
                [cgutils.alloca_once_value(builder, _SUMS(None)) for _ in range(ROWS)]
                for _ in range(together)
            ]
            with cgutils.for_range(builder, n_pairs) as pair:
                # An empty instruction stops LLVM from unrolling, which would spill the sums.
                builder.asm(ir.FunctionType(ir.VoidType(), []), "", "", [], side_effect=True)
                lanes = builder.gep(queries, [builder.add(builder.mul(pair.index, _LANES), first)])
                for i, totals in enumerate(sums):
                    top = builder.mul(builder.add(start, _I64(i)), n_pairs)
                    points = vectors.load(leaves, builder.mul(builder.add(top, pair.index), _LANES))
                    for row, total in enumerate(totals):
                        query = builder.gep(lanes, [_I64(row)])
                        products = _pair_products(vectors, "+avx2" in features, points, query)
                        builder.store(builder.add(builder.load(total), products), total)
            return sums

        def finish(leaf: Any, row: int, total: Any, query_lanes: list[Any]) -> None:
            own = builder.gep(terms, [builder.mul(leaf, _I64(2 * LANES))])
            units, halves = (vectors.load(own, _I64(i)) for i in (0, LANES))
            unit, floor = query_lanes
            products = builder.fmul(builder.sitofp(builder.load(total), _SINGLES), units)
            scores = vectors.call("fmuladd", products, unit, builder.fneg(halves))
            place = builder.add(leaf, builder.mul(stride, _I64(row)))
            if is_scores:
                vectors.store(scores, out, builder.mul(place, _LANES))
            else:
                bits = builder.bitcast(builder.fcmp_unordered(">=", scores, floor), _I16)
                builder.store(bits, builder.gep(builder.bitcast(out, _I16.as_pointer()), [place]))

        stop, own_terms = builder.add(at, _I64(WORD_LEAVES)), builder.gep(query_terms, [first])
        with cgutils.for_range_slice(builder, at, stop, _I64(together)) as (start, _):
            sums = multiply(start)
            for row in range(ROWS):
                places = (builder.gep(own_terms, [_I64(row + i)]) for i in (0, LANES))
                query_lanes = [vectors.repeat(builder.load(place)) for place in places]
                for i, totals in enumerate(sums):
                    finish(builder.add(start, _I64(i)), row, totals[row], query_lanes)
        return context[0].get_dummy_value()

    return types.void(queries, query_terms, first, leaves, terms, n_pairs, out, at, stride), body


@helper
def score(
    queries: np.ndarray,
    query_terms: np.ndarray,
    first: int,
    leaves: np.ndarray,
    terms: np.ndarray,
    out: np.ndarray,
) -> None:
    """Find q·p - |p|²/2 for `ROWS` lanes of the leaf `queries` from `first` on, with many leaves.

    The leaves come in fours. If `out` is float32 its rows get these scores. If it is int64 they get
    a bit for each that is NaN or reaches the query's floor, in `query_terms[1]`.
    """
    for leaf in range(0, len(leaves), WORD_LEAVES):
        points = (leaves, terms, leaves.shape[1])
        _score_word(queries, query_terms, first, *points, out, leaf, len(leaves))
