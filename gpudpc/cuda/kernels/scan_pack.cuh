// Turn the queries and the points of a scan into the two sides of a half-precision product.

#define NORM_PIECES 3
#define MOST_EXPONENT 400  // keeps squares of scaled values far from a double's limits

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
    const auto value = [&](int i) {
        return widen(queries[(long long)rows[sample(i, 9, m)] * d + c]);
    };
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
        const double scaled = (widen(source[c]) - centre[c]) * scale_of(exponent);
        half = to_half(max(-clamp, min(scaled, clamp)));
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
