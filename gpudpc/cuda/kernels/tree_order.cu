// One level of a k-d tree. `lists` is (d, n): in every aligned run of `width` places (a power of
// two) each list holds the same points, and list c has them sorted by column c.

// goes_right[point] = whether it is in the second half of its run, along the run's widest column.
extern "C" __global__ void choose_sides(
    const double* points, long long n, int d, const int* lists, long long width, bool* goes_right) {
    const long long i = thread_index();
    if (i >= n) return;
    const long long start = i & -width, last = min(start + width, n) - 1;
    const long long trim = (last - start) / 32;  // so that an outlier does not choose
    int widest = 0;
    double most = -1;
    for (int c = 0; c < d; ++c) {
        const long long low = lists[c * n + start + trim], high = lists[c * n + last - trim];
        const double spread = points[high * d + c] - points[low * d + c];
        if (spread > most) {
            most = spread;
            widest = c;
        }
    }
    goes_right[lists[widest * n + i]] = i - start >= width / 2;
}

// marks[place] = goes_right[lists[place]], over all the lists.
extern "C" __global__ void mark_sides(
    const int* lists, long long size, const bool* goes_right, unsigned int* marks) {
    const long long place = thread_index();
    if (place < size) marks[place] = goes_right[lists[place]];
}

// Split every run of every list, keeping the order in each half. `counts` is the running sum of
// the marks; it may wrap, as only differences are used.
extern "C" __global__ void split_runs(
    const int* lists, long long n, long long size, long long width, const unsigned int* counts,
    int* split) {
    const long long place = thread_index();
    if (place >= size) return;
    const long long start = place - (place % n & (width - 1));
    const unsigned before = place ? counts[place - 1] : 0;
    const unsigned rights = before - (start ? counts[start - 1] : 0);
    split[counts[place] != before ? start + width / 2 + rights : place - rights] = lists[place];
}
