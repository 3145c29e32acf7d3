// Exact nearest points from a half-precision matrix product; scan.py explains the steps.
//
// `packed` is (m8 + size, width): the m queries, zero rows up to m8 (a multiple of 8), the points.
// `scores` is (size, m8). Point j is in chunk j % n_chunks, which spreads a query's neighbours
// over the chunks even if they are next to each other. Arrays by chunk are (n_chunks, m8).

#include "half.cuh"
#include "search.cuh"

#define NO_SCORE 0x7fff  // above every score, and every limit
#define NORM_PIECES 3
#define MOST_EXPONENT 400  // keeps squares of scaled values far from a double's limits

// ---- Packing

// The i-th of `count` places spread evenly over 0..n - 1.
__device__ inline long long sample(int i, int count, long long n) {
    return (2 * i + 1) * n / (2 * count);
}

// centre = a point amid the queries, that no single outlier moves. Also resets `exponent`.
extern "C" __global__ void find_centre(
    const Real* queries, const int* rows, int m, int d, double* centre, int* exponent) {
    const long long c = thread_index();
    if (c >= d) return;
    if (c == 0) *exponent = -MOST_EXPONENT;
    const auto value = [&](int i) { return widen(queries[(long long)rows[sample(i, 9, m)] * d + c]); };
    double mean = 0;
    for (int i = 0; i < 3; ++i) {
        const double a = value(i), b = value(i + 3);
        mean += max(min(a, b), min(max(a, b), value(i + 6))) / 4 * (i == 1 ? 2 : 1);
    }
    centre[c] = mean;
}

// exponent = that of a large but ordinary distance from the centre: of 16 pairs of queries and 16
// of points, the farthest nearer member.
extern "C" __global__ void find_exponent(
    const Real* queries, const int* rows, int m, const Real* block, int size, int d,
    const double* centre, int* exponent) {
    if (thread_index() >= 32) return;
    const int pair = (int)thread_index() % 16;
    const auto squared = [&](int i) {
        const Real* row = thread_index() < 16 ? queries + (long long)rows[sample(i, 32, m)] * d
                                              : block + sample(i, 32, size) * d;
        return squared_distance(row, centre, d);
    };
    const long long bits = __double_as_longlong(sqrt(min(squared(pair), squared(pair + 16))));
    atomicMax(exponent, min((int)(bits >> 52) - 1023, MOST_EXPONENT));
}

// The power of two that brings that distance to between 4 and 8.
__device__ inline double scale_of(const int* exponent) {
    return __longlong_as_double((long long)(1023 + 2 - *exponent) << 52);
}

// Centre, scale, clamp to +-clamp and round every value; a query's are also multiplied by -2.
extern "C" __global__ void pack(
    const Real* queries, const int* rows, int m, int m8, const Real* block, int size, int d,
    int width, const double* centre, const int* exponent, double clamp, short* packed) {
    const long long row = thread_index() / width, c = thread_index() % width;
    if (row >= (long long)m8 + size) return;
    short half = 0;
    if (c < d && (row < m || row >= m8)) {
        const Real* source = row < m ? queries + (long long)rows[row] * d : block + (row - m8) * d;
        half = to_half(max(-clamp, min((widen(source[c]) - centre[c]) * scale_of(exponent), clamp)));
        if (row < m) half = to_half(-2 * from_half(half));
    }
    packed[row * width + c] = half;
}

// Append each row's squared norm in pieces, and the units of the other side's pieces, so that the
// product of a query and a point is their squared distance. norms = those of the queries.
extern "C" __global__ void append_norms(
    int m8, int size, int d, int width, short* packed, double* norms) {
    const long long row = thread_index();
    if (row >= (long long)m8 + size) return;
    const bool is_query = row < m8;
    short* values = packed + row * width;
    double rest = 0;
    for (int first = 0; first < d; first += 8) {
        const Eight eight = *(const Eight*)(values + first);
#pragma unroll
        for (int i = 0; i < 8; ++i) rest += from_half(eight.at[i]) * from_half(eight.at[i]);
    }
    if (is_query) {
        rest /= 4;
        norms[row] = sqrt(rest);
    }
    double unit = 0x1p14;
    for (int piece = 0; piece < NORM_PIECES; ++piece, unit *= 0x1p-10) {
        const short half = to_half(rest / unit);
        rest -= from_half(half) * unit;
        values[d + 2 * piece + is_query] = half;
        values[d + 2 * piece + !is_query] = to_half(unit);
    }
}

// ---- Rounding bounds, in scaled units
//
// Let a be the norm of a packed query and h its distance from a packed point, whose norm is then
// at most a + h.
//  1. Clamping never lengthens a distance, and changes none unless a + h >= clamp.
//  2. Rounding moves a row by at most 2^-11 of its norm plus sqrt(d) HALF_TINY.
//  3. The products are exact in float32, and their sizes add up to about (2a + h)^2. Summed in any
//     order, even by truncating, each addition is off by at most 2^-23 of that. Twice this also
//     covers what the pieces of the norms leave out, but for 2^-19.
//  4. Rounding the sum to half changes it by at most 2^-10 of itself, or by HALF_TINY.
// The constants are a little larger, which covers all rounding in double.
struct Bounds {
    static constexpr double MOVE = 0x1.1p-11, STORE = 0x1.1p-10, FLOOR = 2 * HALF_TINY;
    double a, moved, summing;

    __device__ Bounds(double norm, int d, int width)
        : a(norm), moved(2 * (MOVE * norm + sqrt((double)d) * HALF_TINY)), summing(width * 0x1p-22) {}

    // No point within this distance has a higher score.
    __device__ int highest_score(double distance) const {
        const double h = (distance + moved) / (1 - MOVE);
        const double sum = h * h + summing * (2 * a + h) * (2 * a + h);
        return min(to_half(sum * (1 + STORE) + FLOOR) + 1, HALF_INF);
    }

    // No point with this score, or a lower one, is farther.
    __device__ double farthest(int score, double clamp) const {
        const double sum = from_half((short)score) * (1 + STORE) + FLOOR;
        const double h = sqrt((sum + 8 * summing * a * a) / (1 - 2 * summing));
        // The largest finite half is not trusted either, in case an overflow saturates.
        return score < HALF_INF - 1 && a + h < clamp ? h * (1 + MOVE) + moved : INF;
    }
};

// ---- Searching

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
        for (long long chunk = 0; chunk < n_chunks; ++chunk) count += least[chunk * m8 + query] <= score;
        return count;
    };
    const Bounds bounds(norms[query], d, width);
    int limit = bounds.highest_score(sqrt(squared[i * k + k - 1]) * scale_of(exponent));
    const int needed = k + (own[i] >= start && own[i] - start < size);  // one may be the query itself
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
    const int* own, const int* keys, const int* low, const int* high, int* nearest, double* two_least) {
    const long long cell = thread_index(), chunk = cell / m8, query = cell % m8;
    if (chunk >= n_chunks || query >= m || least[cell] > limits[query]) return;
    const long long i = rows[query];
    const Candidates candidates{
        scores + query, queries + i * d, block, filtered ? keys : nullptr, m8, size, start, n_chunks,
        d, limits[query], own[i], filtered ? low[i] : 0, filtered ? high[i] : 0};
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
        scores + query, queries + i * d, block, filtered ? keys : nullptr, m8, size, start, n_chunks,
        d, limits[query], own[i], filtered ? low[i] : 0, filtered ? high[i] : 0};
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
