#include "search.cuh"

// apart[i, slot] = the squared distance from query i to the point shortlist[i, slot], if any.
extern "C" __global__ void measure(
    const Real* queries, const Real* points, int d, const int* shortlist, long long m, int length,
    double* apart) {
    const long long entry = thread_index();
    if (entry >= m * length || shortlist[entry] < 0) return;
    apart[entry] =
        squared_distance(queries + entry / length * d, points + (long long)shortlist[entry] * d, d);
}

// Offer each query's row of results the points of its shortlist.
extern "C" __global__ void keep_nearest(
    const int* shortlist, long long m, int length, const double* apart, const int* ties, int k,
    double* squared, int* positions) {
    const long long i = thread_index();
    if (i >= m) return;
    Row row{squared + i * k, positions + i * k, k};
    for (long long entry = i * length; entry < (i + 1) * length; ++entry) {
        if (shortlist[entry] >= 0) row.offer(apart[entry], shortlist[entry], ties);
    }
}
