// GraphDPC's work on each edge, link and point. gpudpc/backend/links.py defines the terms.

#define NO_LINK 0x7fffffffffffffffLL

// means[i] = the mean of the values of point i's neighbours.
extern "C" __global__ void average(
    const double* values, const int* neighbors, long long n, int k, double* means) {
    const long long i = thread_index();
    if (i >= n) return;
    double total = 0;
    for (long long edge = i * k; edge < (i + 1) * k; ++edge) total += values[neighbors[edge]];
    means[i] = total / k;
}

// parents[i] = the nearest denser mutual neighbour among the first `reach` (any denser one if none
// is mutual), else i. steps[i] = the distance to it.
extern "C" __global__ void find_parents(
    const double* distances, const int* neighbors, const bool* mutual, const double* levels,
    const int* ids, long long n, int k, int reach, int* parents, double* steps) {
    const long long i = thread_index();
    if (i >= n) return;
    bool any_mutual = false;
    for (int slot = 0; slot < reach; ++slot) any_mutual |= mutual[i * k + slot];
    parents[i] = (int)i;
    steps[i] = 0;
    for (long long edge = i * k; edge < i * k + reach; ++edge) {
        const int j = neighbors[edge];
        const bool denser = levels[j] < levels[i] || (levels[j] == levels[i] && ids[j] < ids[i]);
        if (denser && (mutual[edge] || !any_mutual)) {
            parents[i] = j;
            steps[i] = distances[edge];
            return;
        }
    }
}

// counts[i] = the number of other groups among point i's neighbours.
extern "C" __global__ void count_other_groups(
    const int* neighbors, const int* groups, long long n, int k, long long* counts) {
    const long long i = thread_index();
    if (i >= n) return;
    const int* row = neighbors + i * k;
    int count = 0;
    for (int slot = 0; slot < k; ++slot) {
        const int group = groups[row[slot]];
        bool is_new = group != groups[i];
        for (int before = 0; is_new && before < slot; ++before) is_new = groups[row[before]] != group;
        count += is_new;
    }
    counts[i] = count;
}

// Writes one link for each other group of point i, ending at stops[i]. inner[i] = the affinity of
// the edges that stay in its group.
extern "C" __global__ void sum_edges(
    const double* distances, const int* neighbors, const bool* mutual, const double* spacing,
    const double* levels, const double* weights, double sharpness, double one_way, double least,
    const int* groups, const long long* stops, long long n, int k, double* inner, int* ends,
    double* sums) {
    const long long i = thread_index();
    if (i >= n) return;
    const long long first = i ? stops[i - 1] : 0;
    const double rate = sharpness / spacing[i];
    long long count = first;
    double kept = 0;
    for (long long edge = i * k; edge < (i + 1) * k; ++edge) {
        const int j = neighbors[edge];
        if (j == i) continue;
        const double d = distances[edge];
        double affinity = exp(-(d * rate) * (d / spacing[j]));
        affinity = (affinity * (mutual[edge] ? 1.0 : one_way) + least) * sqrt(weights[i] * weights[j]);
        if (groups[j] == groups[i]) {
            kept += affinity;
            continue;
        }
        long long link = first;
        while (link < count && ends[2 * link + 1] != groups[j]) ++link;
        if (link == count) {
            ++count;
            ends[2 * link] = groups[i];
            ends[2 * link + 1] = groups[j];
            sums[2 * link] = sums[2 * link + 1] = 0;
        }
        sums[2 * link] += affinity;
        sums[2 * link + 1] += affinity * fmax(0.5 * (levels[i] + levels[j]), log(0.5 * d));
    }
    inner[i] = kept;
}

// keys[link] = the lower group of its ends, then the higher, in one number; NO_LINK for a loop.
extern "C" __global__ void pair_keys(
    const int* ends, const int* groups, long long n_links, long long* keys) {
    const long long link = thread_index();
    if (link >= n_links) return;
    const long long a = groups[ends[2 * link]], b = groups[ends[2 * link + 1]];
    keys[link] = a == b ? NO_LINK : a < b ? a << 32 | b : b << 32 | a;
}

// is_first[place] = whether a run of equal keys, other than NO_LINK, starts there.
extern "C" __global__ void mark_runs(
    const long long* keys, const long long* order, long long n_links, bool* is_first) {
    const long long place = thread_index();
    if (place >= n_links) return;
    const long long key = keys[order[place]];
    is_first[place] = key != NO_LINK && (place == 0 || keys[order[place - 1]] != key);
}

// One new link from each run of equal keys, summed in order.
extern "C" __global__ void sum_runs(
    const long long* keys, const long long* order, const double* sums, long long n_links,
    const long long* starts, long long n_runs, int* new_ends, double* new_sums) {
    const long long run = thread_index();
    if (run >= n_runs) return;
    const long long key = keys[order[starts[run]]];
    double cut = 0, border = 0;
    for (long long place = starts[run]; place < n_links && keys[order[place]] == key; ++place) {
        cut += sums[2 * order[place]];
        border += sums[2 * order[place] + 1];
    }
    new_ends[2 * run] = (int)(key >> 32);
    new_ends[2 * run + 1] = (int)(key & 0xffffffffLL);
    new_sums[2 * run] = cut;
    new_sums[2 * run + 1] = border;
}

// Scores each link, and raises best_keys at both ends to its key: the score in steps of 2^-20,
// then a hash of the two nodes. A link between fixed groups gets the key NO_LINK, and raises none.
extern "C" __global__ void score_links(
    const int* ends, const double* sums, const double* totals, const bool* fixed, const int* nodes,
    long long n_links, double power, double valley_cost, double* scores, long long* keys,
    long long* best_keys) {
    const long long link = thread_index();
    if (link >= n_links) return;
    const long long a = ends[2 * link], b = ends[2 * link + 1];
    const double cut = sums[2 * link], x = log(totals[3 * a + 1]), y = log(totals[3 * b + 1]);
    const double levels = totals[3 * a + 2] / totals[3 * a] + totals[3 * b + 2] / totals[3 * b];
    const double valley = sums[2 * link + 1] / cut - 0.5 * levels;
    const double score = log(cut) - (fmin(x, y) + power * fmax(x, y)) - valley_cost * valley;
    scores[link] = score;
    keys[link] = NO_LINK;
    if (fixed[a] && fixed[b]) return;
    const unsigned long long u = nodes[a], v = nodes[b];
    unsigned long long mixed = (u < v ? u << 32 | v : v << 32 | u) * 0x9E3779B97F4A7C15ULL;
    mixed = (mixed ^ mixed >> 32) * 0x9E3779B97F4A7C15ULL;
    const long long steps = (long long)floor(score * 1048576.0 + 0.5);
    keys[link] = steps * (1LL << 24) + (long long)(mixed >> 40);
    atomicMax(best_keys + a, keys[link]);
    atomicMax(best_keys + b, keys[link]);
}

// Lowers choices[group] to the first group to which it has a link of its best key.
extern "C" __global__ void choose_partners(
    const int* ends, const long long* keys, const long long* best_keys, long long n_links,
    int* choices) {
    const long long link = thread_index();
    if (link >= n_links) return;
    const int a = ends[2 * link], b = ends[2 * link + 1];
    if (keys[link] == best_keys[a]) atomicMin(choices + a, b);
    if (keys[link] == best_keys[b]) atomicMin(choices + b, a);
}

// For each link whose ends chose each other: the lower end's entry of `merging` becomes the link,
// and the higher end is no longer kept.
extern "C" __global__ void mark_pairs(
    const int* ends, const int* choices, long long n_links, long long* merging, bool* kept) {
    const long long link = thread_index();
    if (link >= n_links) return;
    const int a = ends[2 * link], b = ends[2 * link + 1];
    if (choices[a] != b || choices[b] != a) return;
    merging[a] = link;
    kept[b] = false;
}

// Moves each kept group, with its partner if it merges, to its new place, and records the merge.
// kept_so_far and merges_so_far are running counts that include the group itself.
extern "C" __global__ void join_pairs(
    const int* ends, const double* sums, const double* scores, const double* totals,
    const bool* fixed, const int* nodes, const long long* merging, const bool* kept,
    const int* kept_so_far, const int* merges_so_far, long long size, int next_node, int* places,
    double* new_totals, bool* new_fixed, int* new_nodes, int* children, double* records) {
    const long long group = thread_index();
    if (group >= size || !kept[group]) return;
    const long long place = kept_so_far[group] - 1, link = merging[group];
    places[group] = (int)place;
    for (int c = 0; c < 3; ++c) new_totals[3 * place + c] = totals[3 * group + c];
    new_fixed[place] = fixed[group];
    new_nodes[place] = nodes[group];
    if (link < 0) return;
    const long long other = ends[2 * link + 1], merge = merges_so_far[group] - 1;
    places[other] = (int)place;
    for (int c = 0; c < 3; ++c) new_totals[3 * place + c] += totals[3 * other + c];
    new_fixed[place] = fixed[group] || fixed[other];
    new_nodes[place] = next_node + (int)merge;
    children[2 * merge] = nodes[group];
    children[2 * merge + 1] = nodes[other];
    records[3 * merge] = sums[2 * link];
    records[3 * merge + 1] = sums[2 * link + 1];
    records[3 * merge + 2] = scores[link];
}

// Writes each edge into the rows of both its ends. `filled` starts at k for each row.
extern "C" __global__ void list_both_ways(
    const int* neighbors, const long long* starts, long long n_edges, int k, int* filled,
    int* targets) {
    const long long edge = thread_index();
    if (edge >= n_edges) return;
    const int i = (int)(edge / k), j = neighbors[edge];
    targets[starts[i] + edge % k] = j;
    targets[starts[j] + atomicAdd(filled + j, 1)] = i;
}

// The label with the largest sum of values in row i, the lower of equals; and that sum's mean.
// With no room for a tally, each pass over the row sums one label and finds the next.
extern "C" __global__ void walk(
    const long long* starts, const int* targets, const int* labels, const long long* values,
    long long n, int* new_labels, long long* new_values) {
    const long long i = thread_index();
    if (i >= n) return;
    const int none = 0x7fffffff;
    long long most = -1;
    for (int label = -1; label != none;) {
        long long sum = 0;
        int next = none;
        for (long long edge = starts[i]; edge < starts[i + 1]; ++edge) {
            const int j = targets[edge], other = labels[j];
            if (other == label) sum += values[j];
            if (other > label && other < next) next = other;
        }
        if (label >= 0 && sum > most) {
            most = sum;
            new_labels[i] = label;
        }
        label = next;
    }
    new_values[i] = most / (starts[i + 1] - starts[i]);
}

__device__ inline double half_square(const double* point, const double* mean, const double* f) {
    const double x = point[0] - mean[0], y = point[1] - mean[1], z = point[2] - mean[2];
    const double u = f[0] * x, v = f[3] * x + f[4] * y, w = f[6] * x + f[7] * y + f[8] * z;
    return 0.5 * (u * u + v * v + w * w);
}

// picked[i] = the best-scoring of point i's cluster and its rivals; a rival must win by 1e-6.
extern "C" __global__ void pick_likeliest(
    const double* points, const int* labels, long long n, int d, const double* means,
    const double* factors, const double* offsets, const long long* starts, const int* rivals,
    int* picked) {
    const long long i = thread_index();
    if (i >= n) return;
    const double* row = points + i * d;
    const double point[3] = {row[0], d > 1 ? row[1] : 0.0, d > 2 ? row[2] : 0.0};
    const long long own = labels[i];
    double most = offsets[own] - half_square(point, means + 3 * own, factors + 9 * own);
    picked[i] = (int)own;
    for (long long place = starts[own]; place < starts[own + 1]; ++place) {
        const long long c = rivals[place];
        const double score = offsets[c] - half_square(point, means + 3 * c, factors + 9 * c);
        if (score > most + 1e-6) {
            most = score;
            picked[i] = (int)c;
        }
    }
}
