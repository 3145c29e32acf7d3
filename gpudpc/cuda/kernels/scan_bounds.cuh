// What a score says of a distance, and the other way round, in scaled units.
//
// Let a be the norm of a packed query and h its distance from a packed point, whose norm is then
// at most a + h.
//  1. Clamping never lengthens a distance, and changes none unless a + h >= clamp.
//  2. Rounding moves a row by at most 2^-11 of its norm plus sqrt(d) HALF_TINY.
//  3. The products are exact in float32, and their sizes add up to about (2a + h)^2. Summed in any
//     order, even by truncating, each addition is off by at most 2^-23 of that. Twice this also
//     covers what the pieces of the norms leave out, but for 2^-19.
//  4. Rounding the sum to half changes it by at most 2^-10 of itself, or by HALF_TINY.
// The constants are a little larger, which covers all rounding in double.
struct Bounds {
    static constexpr double MOVE = 0x1.1p-11, STORE = 0x1.1p-10, FLOOR = 2 * HALF_TINY;
    double a, moved, summing;

    __device__ Bounds(double norm, int d, int width)
        : a(norm),
          moved(2 * (MOVE * norm + sqrt((double)d) * HALF_TINY)),
          summing(width * 0x1p-22) {}

    // No point within this distance has a higher score.
    __device__ int highest_score(double distance) const {
        const double h = (distance + moved) / (1 - MOVE);
        const double sum = h * h + summing * (2 * a + h) * (2 * a + h);
        return min(to_half(sum * (1 + STORE) + FLOOR) + 1, HALF_INF);
    }

    // No point with this score, or a lower one, is farther.
    __device__ double farthest(int score, double clamp) const {
        const double sum = from_half((short)score) * (1 + STORE) + FLOOR;
        const double h = sqrt((sum + 8 * summing * a * a) / (1 - 2 * summing));
        // The largest finite half is not trusted either, in case an overflow saturates.
        return score < HALF_INF - 1 && a + h < clamp ? h * (1 + MOVE) + moved : INF;
    }
};
