// Half-precision numbers as their 16 bits, which sort as the numbers do from 0 up.

#define HALF_INF 0x7c00
#define HALF_TINY 0x1p-14  // the least normal number

// Eight of them, moved by one instruction.
struct alignas(16) Eight {
    short at[8];
};

// The nearest half, but 0 in place of a subnormal one. The error is at most 2^-11 of the result,
// or HALF_TINY.
__device__ inline short to_half(double value) {
    const double size = fabs(value);
    if (size < HALF_TINY) return 0;
    const long long rounded = (__double_as_longlong(size) + (1LL << 41)) >> 42;
    const int bits = (int)min(rounded - ((1023 - 15) << 10), (long long)HALF_INF);
    return (short)(value < 0 ? bits - 0x8000 : bits);
}

// The value of a finite half, but 0 for a subnormal one.
__device__ inline double from_half(short half) {
    const long long bits = half & 0x7fff;
    const double size = bits < 0x400 ? 0 : __longlong_as_double((bits + ((1023 - 15) << 10)) << 42);
    return half < 0 ? -size : size;
}
