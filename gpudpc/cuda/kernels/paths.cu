// Small searches, one to a thread. Thread i serves items[i], and sets failed[i] if it needs more
// scratch. The Paths protocol says what each computes.
#include "paths_search.cuh"

extern "C" __global__ void density(
    const int* items, long long n_items, long long capacity, int* ints, double* doubles,
    bool* failed, const long long* offsets, const int* targets, const double* lengths,
    double* out) {
    const long long i = thread_index();
    if (i >= n_items) return;
    Search search(offsets, targets, lengths, i, capacity, ints, doubles);
    const int point = items[i];
    const int degree = offsets[point + 1] - offsets[point];
    search.offer(point, 0);
    search.expand(search.settle(), INF);
    for (int entry = 1; entry <= degree && !search.full; ++entry) search.expand(entry, INF);
    const int n_near = search.n_entries;  // the point, its neighbours, and then theirs
    double bound = 0;
    for (int entry = 1; entry < n_near; ++entry) bound = max(bound, search.found[entry]);
    while (search.next() < bound) search.expand(search.settle(), bound);
    failed[i] = search.full;
    if (search.full) return;

    double total = 0, inner = 0, outer = 0;
    for (int slot = 0; slot < degree; ++slot) total += lengths[offsets[point] + slot];
    for (int entry = 1; entry < n_near; ++entry) {
        const double g = search.found[entry];
        if (entry > degree) outer += exp(-g * g);
        else inner += g > 0 ? exp(-g * g * (exp(-g * degree / total) + 1) / degree) : 1;
    }
    out[point] = inner + outer / (exp(-1.0 * degree * degree) + degree);
}

extern "C" __global__ void nearest_lower(
    const int* items, long long n_items, long long capacity, int* ints, double* doubles,
    bool* failed, const long long* offsets, const int* targets, const double* lengths,
    const int* sources, const int* keys, double* out) {
    const long long i = thread_index();
    if (i >= n_items) return;
    Search search(offsets, targets, lengths, i, capacity, ints, doubles);
    const int source = sources[items[i]];
    search.offer(source, 0);
    while (search.next() < INF && keys[search.points[search.heap[0]]] >= keys[source]) {
        search.expand(search.settle(), INF);
    }
    failed[i] = search.full;
    out[items[i]] = search.next();
}

// Row i of `seconds` and `gaps` (capacity / 4 wide) gets the groups that are close to items[i],
// then -1. slack[v] is the largest reach of any point less its distance from v.
extern "C" __global__ void close_groups(
    const int* items, long long n_items, long long capacity, int* ints, double* doubles,
    bool* failed, const long long* offsets, const int* targets, const double* lengths,
    const int* labels, const long long* group_offsets, const int* members, const double* radii,
    const double* slack, int* seconds, double* gaps) {
    const long long i = thread_index();
    if (i >= n_items) return;
    Search search(offsets, targets, lengths, i, capacity, ints, doubles);
    const int own = items[i];
    const long long width = capacity / 4;
    double radius = radii[own];
    for (long long at = group_offsets[own]; at < group_offsets[own + 1] && !search.full; ++at) {
        search.offer(members[at], 0);
        radius = max(radius, slack[members[at]]);
    }
    long long n_listed = 0;
    while (search.next() <= radius) {
        const int entry = search.settle(), point = search.points[entry], group = labels[point];
        const double distance = search.found[entry];
        // A group that is listed has an entry too, under a negative number.
        const int unused = search.n_entries;
        if (group != own && search.entry_of(-1 - group) == unused) {
            if (n_listed == width) {
                search.full = true;
                break;
            }
            seconds[i * width + n_listed] = group;
            gaps[i * width + n_listed++] = distance;
        }
        for (long long edge = offsets[point]; edge < offsets[point + 1]; ++edge) {
            const int other = targets[edge];
            const double further = distance + lengths[edge];
            if (search.offer(other, further) && further <= slack[other]) {
                radius = max(radius, slack[other]);
            }
        }
    }
    failed[i] = search.full;
    for (long long at = search.full ? 0 : n_listed; at < width; ++at) seconds[i * width + at] = -1;
}

__device__ inline bool holds(const int* rising, long long count, int value) {
    long long low = 0, high = count;
    while (low < high) {
        const long long middle = (low + high) / 2;
        if (rising[middle] < value) low = middle + 1;
        else high = middle;
    }
    return low < count && rising[low] == value;
}

extern "C" __global__ void costs(
    const int* items, long long n_items, long long capacity, int* ints, double* doubles,
    bool* failed, const long long* offsets, const int* targets, const double* lengths,
    const int* labels, const long long* group_offsets, const int* members, const double* shares,
    const long long* begin, const long long* end, const double* radii, const long long* first,
    const long long* out_offsets, const int* all_goals, int rough, double* out) {
    const long long i = thread_index();
    if (i >= n_items) return;
    Search search(offsets, targets, lengths, i, capacity, ints, doubles);
    const int item = items[i];
    const int* goals = all_goals + first[item];
    const long long n_goals = out_offsets[item + 1] - out_offsets[item];
    const double radius = radii[item];
    long long n_left = 0;
    for (long long j = 0; j < n_goals; ++j) {
        n_left += group_offsets[goals[j] + 1] - group_offsets[goals[j]];
    }
    for (long long at = begin[item]; at < end[item] && !search.full; ++at) {
        search.offer(members[at], 0);
    }
    while (n_left && search.next() < radius) {
        const int entry = search.settle();
        const int group = labels[search.points[entry]];
        const bool is_goal = holds(goals, n_goals, group);
        n_left -= is_goal;
        if (!rough || is_goal || group == labels[members[begin[item]]]) search.expand(entry, radius);
    }
    failed[i] = search.full;
    if (search.full) return;

    for (long long j = 0; j < n_goals; ++j) {
        const long long start = group_offsets[goals[j]], stop = group_offsets[goals[j] + 1];
        double low = radius, kept = 0, lost = 0;
        for (long long at = start; at < stop; ++at) low = min(low, search.distance_of(members[at]));
        for (long long at = start; at < stop; ++at) {
            const double g = min(radius, search.distance_of(members[at]));
            kept += shares[at] * exp((low - g) * (low + g));
            lost -= shares[at] * expm1((low - g) * (low + g));
        }
        out[out_offsets[item] + j] = low * low - (lost < 0.5 ? log1p(-lost) : log(kept));
    }
}
