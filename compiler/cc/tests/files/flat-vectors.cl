// RUN(FIRES): --target avx2 --grid 4096/64 --stop-after vectorize
// RUN(CHOICE): --target avx512 --grid 4096/64
// RUN(CHOICE): --target neon --grid 4096/64
// RUN(WIDE): --target avx2 --grid 4096/64 --stop-after vectorize
// RUN(LIBRARY): --target avx2 --grid 4096/64 --stop-after vectorize
// RUN(MIXED): --target avx2 --grid 4096/64 --stop-after vectorize
// RUN(WORDS): --target avx2 --grid 4096/64 --stop-after vectorize
// RUN(NEVER): --target avx2 --grid 4096/64 --stop-after vectorize

#ifdef WIDE
#define T float8
#else
#define T uchar4
#endif

// FIRES: mul <{{32|64|128}} x i8>
// FIRES: flat-vectors:
// CHOICE: flat-vectors:
// A vector that fills a register needs no lanes.
// WIDE: "trefoil-scalar"="true"
// LIBRARY: @llvm.umax.v{{32|64|128|256}}i8
// LIBRARY: flat-vectors:
// MIXED-NOT: flat-vectors:
// WORDS-NOT: flat-vectors:
// NEVER-NOT: flat-vectors:
kernel void k(global T *o, global T *a, T factor, int n) {
    size_t i = get_global_id(0);
#ifdef CHOICE
    if (i < n) o[i] = a[i] > factor ? a[i] : o[i];
#elif defined LIBRARY
    o[i] = max(a[i], o[i]) - min(a[i], factor);
#elif defined MIXED
    o[i] = (T)(max(a[i].lo, o[i].lo), min(a[i].hi, o[i].hi));
#elif defined WORDS
    o[i] = convert_uchar4_sat(convert_float4(a[i]) * n);
#elif defined NEVER
    o[i] = a[i].wzyx * factor;
#else
    o[i] = a[i] * factor;
#endif
}
