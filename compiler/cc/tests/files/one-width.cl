// RUN(FIRES): --target avx2 --grid 4096/64 --stop-after choose-widths
// RUN(NEVER): --target avx2 --grid 4096/64 --stop-after choose-widths

#define SEARCH(k)                                                                                  \
    for (int low = sum, high = n; low < high; sum += low) {                                        \
        int middle = (low + high) / 2;                                                             \
        if (a[middle] < o[i] + k) low = middle + 1;                                                \
        else high = middle;                                                                        \
    }
#define FOUR(f, k) f(4 * (k)) f(4 * (k) + 1) f(4 * (k) + 2) f(4 * (k) + 3)
#define SEARCHES(k) SEARCH(2 * (k)) SEARCH(2 * (k) + 1) SEARCH(-(k)) SEARCH(-2 * (k))

kernel void k(global int *o, global const int *a, int n) {
    int i = get_global_id(0), sum = o[i];
#ifdef FIRES
    // FIRES: choose-widths: 8 for any gang, [] for full ones
    FOUR(SEARCHES, 0) FOUR(SEARCHES, 1) FOUR(SEARCHES, 2) FOUR(SEARCHES, 3)
#else
    // A short kernel is quickly built.
    // NEVER: choose-widths: [16] for full ones
    SEARCH(0)
#endif
    o[i] = sum;
}
