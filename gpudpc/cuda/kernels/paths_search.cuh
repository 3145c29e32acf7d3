// One thread's Dijkstra search, in scratch of its own. Points become entries in the order in which
// they are met, and a hash table finds them. A search that fills its scratch sets `full` and stops.

struct Search {
    const long long* offsets;
    const int* targets;
    const double* lengths;
    long long capacity;  // a power of two
    int* table;          // (2 * capacity) entries, or -1
    int* points;         // each entry's point
    int* places;         // each entry's place in the heap, or -1
    int* heap;
    double* found;       // each entry's distance so far
    int n_entries, size;
    bool full;

    // `ints` holds 5 * capacity values for each thread, and `doubles` holds capacity.
    __device__ Search(const long long* offsets, const int* targets, const double* lengths,
                      long long thread, long long capacity, int* ints, double* doubles)
        : offsets(offsets), targets(targets), lengths(lengths), capacity(capacity),
          table(ints + thread * 5 * capacity), points(table + 2 * capacity),
          places(points + capacity), heap(places + capacity), found(doubles + thread * capacity),
          n_entries(0), size(0), full(false) {
        for (long long slot = 0; slot < 2 * capacity; ++slot) table[slot] = -1;
    }

    __device__ long long slot_of(int point) const {
        const long long mask = 2 * capacity - 1;
        long long slot = (long long)((unsigned)point * 0x9e3779b97f4a7c15ULL >> 31) & mask;
        while (table[slot] >= 0 && points[table[slot]] != point) slot = (slot + 1) & mask;
        return slot;
    }

    __device__ double distance_of(int point) const {
        const int entry = table[slot_of(point)];
        return entry < 0 ? INF : found[entry];
    }

    // The point's entry, which is made if it is new; -1 if there is no room.
    __device__ int entry_of(int point) {
        const long long slot = slot_of(point);
        if (table[slot] < 0) {
            if (n_entries == capacity) {
                full = true;
                return -1;
            }
            points[n_entries] = point;
            places[n_entries] = -1;
            found[n_entries] = INF;
            table[slot] = n_entries++;
        }
        return table[slot];
    }

    // Queues the point if this is its shortest path so far, and says whether it is.
    __device__ bool offer(int point, double distance) {
        const int entry = entry_of(point);
        if (entry < 0 || distance >= found[entry]) return false;
        found[entry] = distance;
        int at = places[entry] < 0 ? size++ : places[entry];
        for (; at > 0 && found[heap[(at - 1) / 2]] > distance; at = (at - 1) / 2) {
            put(at, heap[(at - 1) / 2]);
        }
        put(at, entry);
        return true;
    }

    __device__ void put(int at, int entry) {
        heap[at] = entry;
        places[entry] = at;
    }

    // The distance of the entry that `settle` would return; infinite if the search is over.
    __device__ double next() const { return size && !full ? found[heap[0]] : INF; }

    __device__ int settle() {
        const int top = heap[0], last = heap[--size];
        long long at = 0;
        for (long long child = 1; child < size; at = child, child = 2 * at + 1) {
            if (child + 1 < size && found[heap[child + 1]] < found[heap[child]]) ++child;
            if (found[heap[child]] >= found[last]) break;
            put(at, heap[child]);
        }
        put(at, last);
        places[top] = -1;
        return top;
    }

    // Offers the entry's neighbours at less than `bound`. Its edges are listed from the shortest.
    __device__ void expand(int entry, double bound) {
        const int point = points[entry];
        for (long long edge = offsets[point]; edge < offsets[point + 1]; ++edge) {
            const double further = found[entry] + lengths[edge];
            if (further >= bound) break;
            offer(targets[edge], further);
        }
    }
};
