// Lets g++ compile a one-thread-per-item kernel and run its threads one after another.
// Shared memory, barriers, warp intrinsics and floating-point atomics are left out on purpose.
#include <math.h>
#include <string.h>

#include <type_traits>
#include <utility>

#define __global__
#define __device__
#define __forceinline__ inline
#define __noinline__

struct Dim { unsigned x, y, z; };
static thread_local Dim blockIdx, threadIdx, blockDim, gridDim;

template <typename To, typename From> To same_bits(From from) {
    To to;
    memcpy(&to, &from, sizeof to);
    return to;
}
inline double __longlong_as_double(long long x) { return same_bits<double>(x); }
inline long long __double_as_longlong(double x) { return same_bits<long long>(x); }
inline float __int_as_float(int x) { return same_bits<float>(x); }
inline float __uint_as_float(unsigned x) { return same_bits<float>(x); }
inline int __float_as_int(float x) { return same_bits<int>(x); }
inline unsigned __float_as_uint(float x) { return same_bits<unsigned>(x); }
inline float __double2float_ru(double x) { float f = x; return f < x ? nextafterf(f, INFINITY) : f; }
inline float __double2float_rd(double x) { return -__double2float_ru(-x); }

// A device rounds these in its own way: change the last bit of half of all results.
inline double nudged(double x) {
    const long long bits = same_bits<long long>(x);
    return same_bits<double>(bits ^ (bits >> 1 & 1));
}
#define exp(x) nudged(exp(x))
#define expm1(x) nudged(expm1(x))
#define log(x) nudged(log(x))
#define log1p(x) nudged(log1p(x))
#define pow(x, y) nudged(pow(x, y))

inline int __clz(int x) { return x ? __builtin_clz(x) : 32; }
inline int __clzll(long long x) { return x ? __builtin_clzll(x) : 64; }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline int __ffsll(long long x) { return __builtin_ffsll(x); }
inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
inline void __threadfence() {}
template <typename T> T __ldg(const T* at) { return *at; }

#define ORDERED(T) \
    inline T min(T a, T b) { return b < a ? b : a; } \
    inline T max(T a, T b) { return b > a ? b : a; }
ORDERED(int) ORDERED(unsigned) ORDERED(long long) ORDERED(unsigned long long)
ORDERED(float) ORDERED(double)

#define ATOMIC(name, T, result) inline T name(T* at, T x) { T old = *at; *at = result; return old; }
#define ATOMIC_ORDER(T) ATOMIC(atomicMin, T, min(old, x)) ATOMIC(atomicMax, T, max(old, x))
#define ATOMICS(T) \
    ATOMIC_ORDER(T) ATOMIC(atomicAdd, T, old + x) ATOMIC(atomicExch, T, x) \
    ATOMIC(atomicOr, T, old | x) ATOMIC(atomicAnd, T, old & x) \
    inline T atomicCAS(T* at, T seen, T x) { T old = *at; if (old == seen) *at = x; return old; }
ATOMICS(int) ATOMICS(unsigned) ATOMICS(unsigned long long) ATOMIC_ORDER(long long)

// Two letters for a parameter, as the compiler sees it: its kind ('p' for a pointer) and its size.
template <typename T> constexpr char kind_of =
    std::is_pointer_v<T> ? 'p' : std::is_floating_point_v<T> ? 'f' : 'i';
template <typename... T> const char* describe(void (*)(T...)) {
    static const char text[] = {kind_of<T>..., char('0' + sizeof(T))..., 0};
    return text;
}

// A device promises no order, so blocks run from both ends inwards, every other one backwards.
template <typename... T, size_t... I>
void run_threads(void (*kernel)(T...), void** values, unsigned blocks, unsigned threads,
                 std::index_sequence<I...>) {
    gridDim = {blocks, 1, 1};
    blockDim = {threads, 1, 1};
    for (unsigned b = 0; b < blocks; ++b) {
        blockIdx.x = b % 2 ? b / 2 : blocks - 1 - b / 2;
        for (unsigned t = 0; t < threads; ++t) {
            threadIdx.x = b % 2 ? t : threads - 1 - t;
            kernel(*static_cast<T*>(values[I])...);
        }
    }
}
template <typename... T>
void run_threads(void (*kernel)(T...), void** values, unsigned blocks, unsigned threads) {
    run_threads(kernel, values, blocks, threads, std::index_sequence_for<T...>());
}

#define EXPORT_KERNEL(name) \
    extern "C" const char* describe_##name() { return describe(name); } \
    extern "C" void run_##name(void** values, unsigned blocks, unsigned threads) { \
        run_threads(name, values, blocks, threads); \
    }
