// Exact nearest points from a half-precision matrix product; scan.py explains the steps.
//
// `packed` is (m8 + size, width): the m queries, zero rows up to m8 (a multiple of 8), the points.
// `scores` is (size, m8). Point j is in chunk j % n_chunks, which spreads a query's neighbours
// over the chunks even if they are next to each other. Arrays by chunk are (n_chunks, m8).

#include "half.cuh"
#include "scan_bounds.cuh"
#include "scan_pack.cuh"
#include "search.cuh"

#define NO_SCORE 0x7fff  // above every score, and every limit

// least[chunk, query] = the least score of the chunk's points with suitable keys.
// This alone reads all the scores: a thread takes 8 queries, so a warp reads 512 bytes in a row.
extern "C" __global__ void chunk_minima(
    const short* __restrict__ scores, const int* rows, int m, int m8, int size, int n_chunks,
    bool filtered, const int* __restrict__ block_keys, const int* low, const int* high,
    short* least) {
    const long long chunk = thread_index() / (m8 / 8), first = thread_index() % (m8 / 8) * 8;
    if (chunk >= n_chunks) return;
    int minima[8], from[8], to[8];
#pragma unroll
    for (int q = 0; q < 8; ++q) {
        const bool has_range = filtered && first + q < m;
        minima[q] = NO_SCORE;
        from[q] = has_range ? low[rows[first + q]] : 0;
        to[q] = has_range ? high[rows[first + q]] : 0;
    }
    if (filtered) {
        for (long long j = chunk; j < size; j += n_chunks) {
            const Eight eight = *(const Eight*)(scores + j * m8 + first);
            const int key = block_keys[j];
#pragma unroll
            for (int q = 0; q < 8; ++q) {
                if (key_suits(key, from[q], to[q])) minima[q] = min(minima[q], (int)eight.at[q]);
            }
        }
    } else {
#pragma unroll 4
        for (long long j = chunk; j < size; j += n_chunks) {
            const Eight eight = *(const Eight*)(scores + j * m8 + first);
#pragma unroll
            for (int q = 0; q < 8; ++q) minima[q] = min(minima[q], (int)eight.at[q]);
        }
    }
    Eight result;
#pragma unroll
    for (int q = 0; q < 8; ++q) result.at[q] = (short)minima[q];
    *(Eight*)(least + chunk * m8 + first) = result;
}

// limits[query] = a score above which no point can be in the query's row after this block. The
// row's last entry gives one, and so do any k chunks, as each holds a point that it may take.
extern "C" __global__ void score_limits(
    const short* __restrict__ least, const int* rows, int m, int m8, int size, int start,
    int n_chunks, int d, int width, const double* norms, const int* exponent, double clamp, int k,
    const int* own, const double* squared, int* limits) {
    const long long query = thread_index();
    if (query >= m) return;
    const long long i = rows[query];
    const auto chunks_up_to = [&](int score) {
        int count = 0;
#pragma unroll 8
        for (long long chunk = 0; chunk < n_chunks; ++chunk) {
            count += least[chunk * m8 + query] <= score;
        }
        return count;
    };
    const Bounds bounds(norms[query], d, width);
    int limit = bounds.highest_score(sqrt(squared[i * k + k - 1]) * scale_of(exponent));
    const int needed = k + (own[i] >= start && own[i] - start < size);  // one may be itself
    if (chunks_up_to(limit) > needed) {
        int too_low = -1, enough = limit;
        while (enough - too_low > 1) {
            const int middle = (too_low + enough) / 2;
            if (chunks_up_to(middle) >= needed) enough = middle;
            else too_low = middle;
        }
        limit = min(limit, bounds.highest_score(bounds.farthest(enough, clamp)));
    }
    limits[query] = limit;
}

// What one query may take from the block.
struct Candidates {
    const short* scores;  // the query's column
    const Real *query, *block;
    const int* keys;  // null if there is no filter
    int m8, size, start, n_chunks, d, limit, itself, from, to;

    // Call visit(squared distance, position) for each one in a chunk.
    template <typename Visit>
    __device__ void for_each(int chunk, const Visit& visit) const {
        for (long long first = chunk; first < size; first += 16LL * n_chunks) {
            unsigned passed = 0;  // gathered first, so that the 16 reads overlap
#pragma unroll
            for (int step = 0; step < 16; ++step) {
                const long long j = first + (long long)step * n_chunks;
                if (j < size) passed |= (unsigned)(scores[j * m8] <= limit) << step;
            }
            for (; passed; passed &= passed - 1) {
                const long long j = first + (long long)(__ffs(passed) - 1) * n_chunks;
                const int position = start + (int)j;
                if (position == itself || (keys && !key_suits(keys[position], from, to))) continue;
                visit(squared_distance(query, block + j * d, d), position);
            }
        }
    }
};

// For each chunk with a score within the limit, find its nearest candidate (-1 for none) and the
// squared distances of its nearest two.
extern "C" __global__ void chunk_nearest(
    const short* scores, const short* least, const int* limits, const int* rows, int m, int m8,
    const Real* block, int size, int start, int n_chunks, int d, bool filtered, const Real* queries,
    const int* own, const int* keys, const int* low, const int* high, int* nearest,
    double* two_least) {
    const long long cell = thread_index(), chunk = cell / m8, query = cell % m8;
    if (chunk >= n_chunks || query >= m || least[cell] > limits[query]) return;
    const long long i = rows[query];
    const Candidates candidates{
        scores + query, queries + i * d, block, filtered ? keys : nullptr, m8, size, start,
        n_chunks, d, limits[query], own[i], filtered ? low[i] : 0, filtered ? high[i] : 0};
    double first = INF, second = INF;
    int best = -1;
    candidates.for_each((int)chunk, [&](double apart, int position) {
        second = min(second, max(first, apart));
        if (apart < first) {
            first = apart;
            best = position;
        }
    });
    nearest[cell] = best;
    two_least[2 * cell] = first;
    two_least[2 * cell + 1] = second;
}

// Offer each chunk's nearest candidate to the row. Then go again through the few chunks whose
// second nearest could still enter.
extern "C" __global__ void merge(
    const short* scores, const short* __restrict__ least, const int* limits, const int* rows, int m,
    int m8, const Real* block, int size, int start, int n_chunks, int d, bool filtered,
    const Real* queries, const int* own, const int* keys, const int* low, const int* high,
    const int* nearest, const double* two_least, int k, const int* ties, double* squared,
    int* positions) {
    const long long query = thread_index();
    if (query >= m) return;
    const long long i = rows[query];
    const Candidates candidates{
        scores + query, queries + i * d, block, filtered ? keys : nullptr, m8, size, start,
        n_chunks, d, limits[query], own[i], filtered ? low[i] : 0, filtered ? high[i] : 0};
    Row row{squared + i * k, positions + i * k, k};
    bool has_seconds = false;
    for (int pass = 0; pass < 1 + has_seconds; ++pass) {
        for (int first = 0; first < n_chunks; first += 32) {
            unsigned passed = 0;  // gathered first, so that the threads of a warp work together
#pragma unroll
            for (int step = 0; step < 32; ++step) {
                if (first + step >= n_chunks) continue;
                const int score = least[(long long)(first + step) * m8 + query];
                passed |= (unsigned)(score <= candidates.limit) << step;
            }
            for (; passed; passed &= passed - 1) {
                const int chunk = first + __ffs(passed) - 1;
                const long long cell = (long long)chunk * m8 + query;
                const int best = nearest[cell];
                const double second = two_least[2 * cell + 1];
                const bool is_open = second < INF && second <= row.worst();
                if (pass == 0) {
                    if (best >= 0) row.offer(two_least[2 * cell], best, ties);
                    has_seconds |= is_open;
                } else if (is_open) {
                    candidates.for_each(chunk, [&](double apart, int position) {
                        if (position != best) row.offer(apart, position, ties);
                    });
                }
            }
        }
    }
}
