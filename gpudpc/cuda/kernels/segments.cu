// One step of a sum over values sorted by group, in a shape fixed by each group's size alone:
// every (fan * stride)-th value of a group takes in the next fan - 1 at that stride.
// Both are powers of two. In the end a group's sum is in its first place.
extern "C" __global__ void sum_step(
    double* values, long long n, const int* groups, const long long* offsets, long long stride,
    int fan) {
    const long long i = thread_index();
    if (i >= n || ((i - offsets[groups[i]]) & (fan * stride - 1))) return;
    const long long end = min(i + fan * stride, offsets[groups[i] + 1]);
    double sum = values[i];
    for (long long j = i + stride; j < end; j += stride) sum += values[j];
    values[i] = sum;
}

__device__ inline void lower(int* least, int value) { atomicMin(least, value); }
__device__ inline void lower(long long* least, long long value) { atomicMin(least, value); }

// The bits of doubles rise with the value from 0.0 up, and as unsigned they rise from -0.0 down.
__device__ inline void lower(double* least, double value) {
    const long long bits = __double_as_longlong(value == 0 ? 0.0 : value);
    if (bits >= 0) atomicMin((long long*)least, bits);
    else atomicMax((unsigned long long*)least, (unsigned long long)bits);
}

// least[group] = the least of its own value and the group's values.
extern "C" __global__ void minimum(
    const Value* values, long long n, const int* groups, Value* least) {
    const long long i = thread_index();
    // The plain read spares a large group most atomics. It can be stale, but only too high.
    if (i < n && values[i] < least[groups[i]]) lower(least + groups[i], values[i]);
}
