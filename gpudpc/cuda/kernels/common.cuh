// The launcher puts this before every kernel file. NVRTC has no standard headers.

#define INF __longlong_as_double(0x7ff0000000000000LL)
#define NOT_A_NUMBER __longlong_as_double(0x7ff8000000000000LL)

// 64 bits, because an index times a row's length can pass 2^31.
__device__ inline long long thread_index() {
    return (long long)blockIdx.x * blockDim.x + threadIdx.x;
}

// The same value as a double. CuPy compiles with flush-to-zero, under which a plain cast would
// turn a subnormal float into 0.
__device__ inline double widen(double value) { return value; }
__device__ inline double widen(float value) {
#ifdef __CUDA_ARCH__
    double wide;
    asm("cvt.f64.f32 %0, %1;" : "=d"(wide) : "f"(value));
    return wide;
#else
    return value;
#endif
}

// The squared distance that every backend computes: float64, first column to last.
template <typename A, typename B>
__device__ inline double squared_distance(const A* a, const B* b, int d) {
    double sum = 0;
    for (int c = 0; c < d; ++c) {
        const double difference = widen(a[c]) - widen(b[c]);
        sum += difference * difference;
    }
    return sum;
}
