// A walk over the tree, near side first and with no stack.
//
// Node 1 is the root, the children of v are 2v and 2v + 1, and leaf j is node `n_leaves + j`.
// A box is D lows, then D highs; one with no points has its lows above its highs.

#ifndef D
#define D 2
#endif
#define LEAF 16

struct Query {
    double at[D];

    __device__ explicit Query(const double* row) {
#pragma unroll
        for (int c = 0; c < D; ++c) at[c] = row[c];
    }

    __device__ double squared_to(const double* point) const {
        double sum = 0;
#pragma unroll
        for (int c = 0; c < D; ++c) sum += (at[c] - point[c]) * (at[c] - point[c]);
        return sum;
    }

    // Rounding is monotone, so this never exceeds `squared_to` of a point in the box.
    __device__ double squared_to_box(const double* boxes, int node) const {
        const double* box = boxes + (long long)node * (2 * D);
        double sum = 0;
#pragma unroll
        for (int c = 0; c < D; ++c) {
            const double below = box[c] - at[c], above = at[c] - box[D + c];
            const double gap = below > 0 ? below : above > 0 ? above : 0;
            sum += gap * gap;
        }
        return box[0] <= box[D] ? sum : NOT_A_NUMBER;
    }
};

struct Walk {
    int n_leaves, node;
    unsigned pending;  // bit j: the sibling of the node's j-th ancestor is still to be tried
    bool fresh;  // the node itself is still to be tried

    // Start at the leaf of a position, or at the root for -1.
    __device__ Walk(int n_leaves, int position)
        : n_leaves(n_leaves),
          node(position < 0 ? 1 : n_leaves + position / LEAF),
          pending(position < 0 ? 0 : n_leaves - 1),
          fresh(true) {}

    // Return the first position of the next leaf with gap(node) <= bound, or -1 at the end.
    // A gap of NaN shuts a node. The bound may shrink between calls.
    template <typename Gap>
    __device__ long long next(const Gap& gap, double bound) {
        while (fresh || pending) {
            if (!fresh) {
                const int up = __ffs(pending) - 1;
                node = (node >> up) ^ 1;
                pending = (pending >> up) ^ 1;
            }
            fresh = false;
            bool open = gap(node) <= bound;
            while (open && node < n_leaves) {
                const double left = gap(2 * node), right = gap(2 * node + 1);
                const bool left_open = left <= bound, right_open = right <= bound;
                node = 2 * node + (!left_open || right < left);
                pending = 2 * pending + (left_open && right_open);
                open = left_open || right_open;
            }
            if (open) return (long long)(node - n_leaves) * LEAF;
        }
        return -1;
    }
};
