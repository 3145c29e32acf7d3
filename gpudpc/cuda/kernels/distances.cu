// The queries that share one read of a point.
#ifndef QUERIES
#define QUERIES 8
#endif

// tile[i, j] = the squared distance from query i to point j. `columns` is the points transposed,
// (d, n), so that neighbouring threads read neighbouring values.
extern "C" __global__ void distance_tile(
    const Other* __restrict__ queries, long long m, const Real* __restrict__ columns, long long n,
    int d, double* tile) {
    const long long first = thread_index() / n * QUERIES, j = thread_index() % n;
    if (first >= m) return;
    double sums[QUERIES] = {};
    for (int c = 0; c < d; ++c) {
        const double value = widen(columns[c * n + j]);
#pragma unroll
        for (int q = 0; q < QUERIES; ++q) {
            const double difference = widen(queries[min(first + q, m - 1) * d + c]) - value;
            sums[q] += difference * difference;
        }
    }
#pragma unroll
    for (int q = 0; q < QUERIES; ++q) {
        if (first + q < m) tile[(first + q) * n + j] = sums[q];
    }
}

// squared[i] = the squared distance between the points first[i] and second[i].
extern "C" __global__ void pair_distances(
    const Real* points, int d, const int* first, const int* second, long long m, double* squared) {
    const long long i = thread_index();
    if (i >= m) return;
    squared[i] =
        squared_distance(points + (long long)first[i] * d, points + (long long)second[i] * d, d);
}

// wide[i] = values[i], subnormal ones included.
extern "C" __global__ void to_double(const float* values, long long n, double* wide) {
    const long long i = thread_index();
    if (i < n) wide[i] = widen(values[i]);
}
