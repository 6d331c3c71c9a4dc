// RUN(FIRES): --target sm_90 --stop-after widen-copies
// RUN(NEVER): --target sm_90 --stop-after widen-copies

#ifdef FIRES
// FIRES: alloca [64 x i32], align 16
// FIRES-COUNT-16: store i128 0
kernel void k(global uint *o) {
    uint counts[64] = {0};
    counts[o[1]]++;
    o[0] = counts[o[2]];
}
#else
// Nothing is known of these addresses.
// NEVER: call void @llvm.memcpy{{.*}} i64 200
kernel void k(global char *o, int to, int from) {
    __builtin_memcpy(o + to, o + from, 200);
}
#endif
