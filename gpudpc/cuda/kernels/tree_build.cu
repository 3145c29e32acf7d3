// A node's range is the least of each of d columns, then the largest; walk.cuh numbers the nodes.

#define LEAF 16

// A negative key is no value, and a coordinate always is one.
__device__ inline bool counts(int key) { return key >= 0; }
__device__ inline bool counts(double) { return true; }

// Fill the ranges of the leaves. One with no value gets the range (top, bottom), which is empty.
extern "C" __global__ void leaf_ranges(
    const Value* values, long long n, int d, int n_leaves, Value top, Value bottom, Value* ranges) {
    const long long leaf = thread_index() / d, c = thread_index() % d;
    if (leaf >= n_leaves) return;
    Value least = top, largest = bottom;
    for (long long j = leaf * LEAF; j < min((leaf + 1) * LEAF, n); ++j) {
        const Value value = values[j * d + c];
        if (!counts(value)) continue;
        least = min(least, value);
        largest = max(largest, value);
    }
    ranges[(n_leaves + leaf) * 2 * d + c] = least;
    ranges[(n_leaves + leaf) * 2 * d + d + c] = largest;
}

// Fill the ranges of the nodes first..filled - 1, from the level that starts at node `filled`.
extern "C" __global__ void inner_ranges(int d, int first, int filled, Value* ranges) {
    const long long node = first + thread_index() / d, c = thread_index() % d;
    if (node >= filled) return;
    const int down = __clz((int)node) - __clz(filled);
    Value least = ranges[(node << down) * 2 * d + c];
    Value largest = ranges[(node << down) * 2 * d + d + c];
    for (long long below = (node << down) + 1; below < (node + 1) << down; ++below) {
        least = min(least, ranges[below * 2 * d + c]);
        largest = max(largest, ranges[below * 2 * d + d + c]);
    }
    ranges[node * 2 * d + c] = least;
    ranges[node * 2 * d + d + c] = largest;
}
