// RUN(FIRES): --target avx2 --stop-after choose-widths
// RUN(NEVER): --target avx2 --stop-after choose-widths

#define FOUR(step) step step step step

#ifdef FIRES
// Its accesses would need masks.
// FIRES: "trefoil-full"="true"
kernel void k(global float *o, global float *a) {
    int i = get_global_id(0);
    o[i] = a[i];
}
#else
// A large kernel is not worth building twice.
// NEVER-NOT: "trefoil-full"="true"
kernel void k(global uint *o) {
    int i = get_global_id(0);
    uint x = o[i];
    FOUR(FOUR(FOUR(FOUR(FOUR(x = x * 33 ^ x >> 7;)))))
    o[i] = x;
}
#endif
