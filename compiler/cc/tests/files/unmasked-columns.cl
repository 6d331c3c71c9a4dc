// RUN(FIRES): --target avx2 --grid 4096/16 --stop-after vectorize
// RUN(FIRES): --target avx512 --grid 4096/16 --stop-after vectorize
// RUN(NEVER): --target avx2 --grid 4096/16 --stop-after vectorize
// RUN(GLOBAL): --target avx2 --grid 4096/16 --stop-after vectorize

// FIRES-NOT: masked.gather
// FIRES: unmasked-columns:
// Idle lanes could reach beyond the arena's margins.
// NEVER: masked.gather
// GLOBAL: masked.gather
kernel void k(global int *o, global int *a, local int *tile, int n) {
    int i = get_local_id(0);
    if (i < n) {
#if defined NEVER
        o[i] = tile[i * 1025];
#elif defined GLOBAL
        o[i] = a[i * 17];
#else
        o[i] = tile[i * 17];
#endif
    }
}
