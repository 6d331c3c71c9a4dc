// RUN(FIRES): --target avx2 --grid 4096/64 --stop-after vectorize
// RUN(NEVER): --target avx2 --grid 4096/64 --stop-after vectorize

// FIRES-NOT: llvm.cttz
// FIRES: straddled-rows:
// NEVER: llvm.cttz
// NEVER-NOT: straddled-rows:
kernel void k(global uchar *o, global const uchar *a, int pitch) {
    int i = get_global_id(0);
#ifdef FIRES
    o[i] = a[max(i / 66 * pitch + i % 66, 0)];
#else
    // Few gangs straddle rows of this length.
    o[i] = a[max(i / 1800 * pitch + i % 1800, 0)];
#endif
}
