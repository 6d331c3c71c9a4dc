// A loop that need not end polls for a trap.
// RUN(CHECK): --target avx2 --stop-after add-trap-exits
// CHECK-DAG: call i64 @__trefoil_poll(
// CHECK-DAG: store atomic volatile i64
kernel void k(global int *o) {
    if (get_global_id(0) == 0) __builtin_trap();
    while (o[0] != 0) o[0] = o[o[0]];
}
