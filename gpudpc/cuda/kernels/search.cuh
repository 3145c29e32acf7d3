// The rules of a `Search`, shared by the tree and the scan.

__device__ inline bool key_suits(int key, int low, int high) {
    return key >= 0 && (key < low || key > high);
}

// Whether a point goes before the one held in a slot, whose position is -1 if it is empty.
__device__ inline bool precedes(
    double squared, int position, double held_squared, int held, const int* ties) {
    return squared < held_squared ||
           (squared == held_squared && held >= 0 && ties[position] < ties[held]);
}

// A query's row of results, changed in place.
struct Row {
    double* squared;
    int* positions;
    int k;

    __device__ double worst() const { return squared[k - 1]; }

    __device__ void offer(double apart, int position, const int* ties) {
        int slot = k;
        while (slot > 0 &&
               precedes(apart, position, squared[slot - 1], positions[slot - 1], ties)) {
            if (--slot < k - 1) {
                squared[slot + 1] = squared[slot];
                positions[slot + 1] = positions[slot];
            }
        }
        if (slot < k) {
            squared[slot] = apart;
            positions[slot] = position;
        }
    }
};
