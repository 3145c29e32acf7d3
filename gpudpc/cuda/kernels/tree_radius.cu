#include "walk.cuh"

enum Profile { CUTOFF, GAUSSIAN, FUZZY };

// Call visit(position, squared distance) for each other point strictly below the bound.
template <typename Visit>
__device__ void for_each_within(
    const double* points, int n, const double* boxes, int n_leaves, int itself, double bound,
    const Visit& visit) {
    const Query query(points + (long long)itself * D);
    const auto gap = [&](int node) { return query.squared_to_box(boxes, node); };
    Walk walk(n_leaves, itself);
    for (long long first; (first = walk.next(gap, bound)) >= 0;) {
        const int end = (int)min(first + LEAF, (long long)n);
        for (int j = (int)first; j < end; ++j) {
            const double apart = query.squared_to(points + (long long)j * D);
            if (apart < bound && j != itself) visit(j, apart);
        }
    }
}

// sums[i] = the sum of weight times profile over the other points within bound of point own[i].
extern "C" __global__ void radius_sum(
    const double* __restrict__ points, int n, const double* __restrict__ boxes, int n_leaves,
    const int* own, long long m, double bound, const double* __restrict__ weights, int profile,
    double radius, double* sums) {
    const long long i = thread_index();
    if (i >= m) return;
    double sum = 0;
    for_each_within(points, n, boxes, n_leaves, own[i], bound, [&](int j, double apart) {
        if (profile == CUTOFF) sum += weights[j];
        else if (profile == GAUSSIAN) sum += weights[j] * exp(-apart / (radius * radius));
        else sum += weights[j] * (1 - sqrt(apart) / radius);
    });
    sums[i] = sum;
}

// List the other points within bound of point own[i], from offsets[i] to offsets[i + 1].
extern "C" __global__ void within(
    const double* __restrict__ points, int n, const double* __restrict__ boxes, int n_leaves,
    const int* own, long long m, double bound, const long long* offsets, double* squared,
    int* positions) {
    const long long i = thread_index();
    if (i >= m) return;
    long long place = offsets[i];
    for_each_within(points, n, boxes, n_leaves, own[i], bound, [&](int j, double apart) {
        squared[place] = apart;
        positions[place++] = j;
    });
}
