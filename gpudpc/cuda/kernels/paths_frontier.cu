// Large searches, a thread to each point of the frontier. Search s keeps its distance to point v
// in the cell s * n + v. A least sum does not depend on the order in which threads arrive.

// Lowers a value atomically, and says whether it fell.
__device__ inline bool lower(double* at, double value) {
    unsigned long long* bits = (unsigned long long*)at;
    unsigned long long seen = *bits;
    while (value < __longlong_as_double(seen)) {
        const unsigned long long was = atomicCAS(bits, seen, __double_as_longlong(value));
        if (was == seen) return true;
        seen = was;
    }
    return false;
}

// Follows the edges of the frontier's cells as far as each search's limit, and lists in `next`,
// once each, the cells that fell. A thread may read a cell just before it falls: that cell is then
// in `next`. Where `ceilings` is not empty, a point whose key is below the search's ceiling lowers
// the limit to its distance.
extern "C" __global__ void advance(
    const long long* frontier, long long n_frontier, int step, const long long* offsets,
    const int* targets, const double* lengths, long long n, const int* keys, const int* ceilings,
    long long n_ceilings, double* limits, double* cells, int* listed_at, long long* next,
    unsigned long long* n_next) {
    const long long i = thread_index();
    if (i >= n_frontier) return;
    const long long search = frontier[i] / n, point = frontier[i] % n;
    const double distance = cells[frontier[i]], limit = limits[search];
    for (long long edge = offsets[point]; edge < offsets[point + 1]; ++edge) {
        const long long cell = search * n + targets[edge];
        const double further = distance + lengths[edge];
        if (further > limit || !lower(cells + cell, further)) continue;
        if (n_ceilings && keys[targets[edge]] < ceilings[search]) lower(limits + search, further);
        if (atomicExch(listed_at + cell, step) != step) next[atomicAdd(n_next, 1ULL)] = cell;
    }
}
