#include "search.cuh"
#include "walk.cuh"

// How many results a thread keeps in registers. With 0 it works in its row of the output.
#ifndef K
#define K 12
#endif

#if K
// The last k of the K slots are the row. Those before hold -1, which no point precedes.
// Every index is a constant once the loops are unrolled; any other would force the slots to memory.
struct Best {
    double squared[K];
    int positions[K];
    Row row;

    __device__ explicit Best(Row row) : row(row) {
        const double bound = row.worst();
#pragma unroll
        for (int slot = 0; slot < K; ++slot) {
            squared[slot] = slot < K - row.k ? -1 : bound;
            positions[slot] = -1;
        }
    }

    __device__ double worst() const { return squared[K - 1]; }

    __device__ void offer(double apart, int position, const int* ties) {
        bool enters = precedes(apart, position, squared[K - 1], positions[K - 1], ties);
#pragma unroll
        for (int slot = K - 1; slot > 0; --slot) {
            const bool goes_on =
                enters && precedes(apart, position, squared[slot - 1], positions[slot - 1], ties);
            squared[slot] = goes_on ? squared[slot - 1] : enters ? apart : squared[slot];
            positions[slot] = goes_on ? positions[slot - 1] : enters ? position : positions[slot];
            enters = goes_on;
        }
        squared[0] = enters ? apart : squared[0];
        positions[0] = enters ? position : positions[0];
    }

    __device__ void store() {
#pragma unroll
        for (int slot = 0; slot < K; ++slot) {
            if (slot < K - row.k) continue;
            row.squared[slot - (K - row.k)] = squared[slot];
            row.positions[slot - (K - row.k)] = positions[slot];
        }
    }
};
#else
struct Best : Row {
    __device__ explicit Best(Row row) : Row(row) {}
    __device__ void store() {}
};
#endif

// Complete row i of a search whose slots all hold (bound, -1). See `Search` for the arguments.
// key_ranges holds the least and the largest key >= 0 under each node.
extern "C" __global__ void search(
    const double* __restrict__ points, int n, const double* __restrict__ boxes, int n_leaves,
    bool filtered, const int* __restrict__ key_ranges, long long m, int k,
    const double* queries, const int* own, const int* __restrict__ ties,
    const int* __restrict__ keys, const int* low, const int* high, double* squared,
    int* positions) {
    const long long i = thread_index();
    if (i >= m) return;
    const Query query(queries + i * D);
    const int itself = own[i], from = filtered ? low[i] : 0, to = filtered ? high[i] : 0;
    const auto gap = [&](int node) {
        if (filtered) {
            const int least = key_ranges[2LL * node], largest = key_ranges[2LL * node + 1];
            if (largest < 0 || (least >= from && largest <= to)) return NOT_A_NUMBER;
        }
        return query.squared_to_box(boxes, node);
    };

    Best best(Row{squared + i * k, positions + i * k, k});
    Walk walk(n_leaves, itself);
    for (long long first; (first = walk.next(gap, best.worst())) >= 0;) {
        const int end = (int)min(first + LEAF, (long long)n);
        for (int j = (int)first; j < end; ++j) {
            const double apart = query.squared_to(points + (long long)j * D);
            if (apart > best.worst() || j == itself) continue;
            if (!filtered || key_suits(keys[j], from, to)) best.offer(apart, j, ties);
        }
    }
    best.store();
}
