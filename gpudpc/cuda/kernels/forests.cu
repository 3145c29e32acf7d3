// Replace each parent by the one `hops` steps up. Another thread's write only moves a parent
// nearer to the root, so after j launches each is hops^j steps up or is the root.
extern "C" __global__ void jump(volatile int* parents, long long n, int hops) {
    const long long i = thread_index();
    if (i >= n) return;
    int ancestor = parents[i];
    for (int hop = 1; hop < hops; ++hop) {
        const int next = parents[ancestor];
        if (next == ancestor) break;
        ancestor = next;
    }
    parents[i] = ancestor;
}

// Shortens the path on the way. That writes only to points that are no longer roots, and only a
// lower point of the same tree, so it cannot undo a join.
__device__ inline int find_root(volatile int* parents, int point) {
    for (int parent = parents[point]; parent != point;) {
        const int above = parents[parent];
        if (above != parent) parents[point] = above;
        point = parent;
        parent = above;
    }
    return point;
}

// Join the trees of each edge's ends, the higher root under the lower.
extern "C" __global__ void join(
    const int* heads, const int* tails, long long n_edges, int* parents) {
    const long long edge = thread_index();
    if (edge >= n_edges) return;
    int a = heads[edge], b = tails[edge];
    while ((a = find_root(parents, a)) != (b = find_root(parents, b))) {
        const int high = max(a, b);
        if (atomicCAS(parents + high, high, min(a, b)) == high) return;
    }
}

// mutual[i, slot] = whether that entry names another point, whose own row holds i.
extern "C" __global__ void mark_mutual(const int* neighbors, long long size, int k, bool* mutual) {
    const long long entry = thread_index();
    if (entry >= size) return;
    const long long i = entry / k, other = neighbors[entry];
    bool found = false;
    if (other >= 0 && other != i) {
        for (int slot = 0; slot < k; ++slot) found |= neighbors[other * k + slot] == i;
    }
    mutual[entry] = found;
}
