// RUN(FIRES): --target avx2 --stop-after share-majorities
// RUN(NEVER): --target avx512 --stop-after share-majorities

#define MAJORITY(x, y, z) ((x) & (y) | (z) & ((x) | (y)))

// Two majorities have two words in common.
// FIRES: share-majorities:
// AVX-512 has an instruction for each.
// NEVER-NOT: share-majorities:
kernel void k(global int *o, global int *a) {
    int i = get_global_id(0);
    int w = a[i], x = a[i + 99], y = a[i + 199], z = a[i + 299];
    o[i] = MAJORITY(w, x, y) + MAJORITY(x, y, z);
}
