// RUN(FIRES): --target avx2 --stop-after schedule-chains
// RUN(NEVER): --target avx2 --stop-after schedule-chains

#define FOUR(step) step step step step

#ifdef FIRES
// Thirty-two chains overflow sixteen registers.
// FIRES: fence syncscope("singlethread")
kernel void k(global float16 *o, int n) {
    int i = get_global_id(0);
    float16 x = o[i], y = x + 1;
    for (int j = 0; j < n; j++) { FOUR(x = x * x + 1; y = y * y + 2;) FOUR(x = x * x + 1; y = y * y + 2;) }
    o[i] = x + y;
}
#else
// A few fit.
// NEVER-NOT: fence syncscope("singlethread")
kernel void k(global float *o, int n) {
    int i = get_global_id(0);
    float x = o[i];
    for (int j = 0; j < n; j++) { FOUR(x = x * x + 1;) }
    o[i] = x;
}
#endif
