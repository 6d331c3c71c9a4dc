// RUN(FIRES): --target avx2 --grid 4096/64 --stop-after vectorize
// RUN(FIRES): --target avx512 --grid 4096/64 --stop-after vectorize
// RUN(LOOP): --target avx2 --grid 4096/64 --stop-after vectorize
// RUN(CHOICE): --target avx2 --grid 4096/64 --stop-after vectorize
// RUN(NEVER): --target avx2 --grid 4096/64 --stop-after vectorize

// FIRES-NOT: masked.gather
// FIRES: column-pitches:
// LOOP-NOT: masked.gather
// LOOP: column-pitches:
// CHOICE: column-pitches:
// NEVER: masked.gather
// NEVER-NOT: column-pitches:
kernel void k(global float *o, global const float *a, int n, int column) {
    int i = get_global_id(0);
#if defined FIRES
    o[i] = a[i * n + column];
#elif defined LOOP
    float sum = 0;
    for (uint at = (uint)i * n, left = column; left; left >>= 1, at += left) sum += a[at];
    o[i] = sum;
#elif defined CHOICE
    o[i] = a[i < column ? i * n + column : column * n + i];
#else
    o[i] = a[min(i * n, column)];
#endif
}
