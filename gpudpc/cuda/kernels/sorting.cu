// An integer that sorts as the value does, and is the same for -0.0 and 0.0.
__device__ inline long long sort_key(double value) {
    const long long bits = __double_as_longlong(value);
    return bits < 0 ? -(bits & 0x7fffffffffffffffLL) : bits;
}

// keys[i] sorts as rows[i, column].
extern "C" __global__ void column_keys(
    const Real* rows, long long n, int d, int column, long long* keys) {
    const long long i = thread_index();
    if (i < n) keys[i] = sort_key(widen(rows[i * d + column]));
}

// Give the row at each place of `order` two keys that refine its group in lexicographic order.
// It is compared with the group's middle row: `major` is the group, then the side and the column
// of the first difference; `minor` is the value there. differs[0] is set if any row has one.
extern "C" __global__ void refining_keys(
    const Real* rows, long long n, int d, const int* order, const int* groups,
    const long long* starts, long long n_groups, long long* major, long long* minor,
    bool* differs) {
    const long long place = thread_index();
    if (place >= n) return;
    const long long group = groups[place], end = group + 1 < n_groups ? starts[group + 1] : n;
    const long long middle = (starts[group] + end) / 2;
    const Real* row = rows + (long long)order[place] * d;
    const Real* pivot = rows + (long long)order[middle] * d;
    int c = place == middle ? d : 0;
    while (c < d && widen(row[c]) == widen(pivot[c])) ++c;
    const bool above = c < d && widen(row[c]) > widen(pivot[c]);
    major[place] = group * (2LL * d + 1) + (above ? 2LL * d - c : c);
    minor[place] = c < d ? sort_key(widen(row[c])) : 0;
    if (c < d) differs[0] = true;
}
