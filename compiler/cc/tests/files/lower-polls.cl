// A poll for a trap is a load.
// RUN(CHECK): --target avx2 --stop-after lower-polls
// CHECK-NOT: call i64 @__trefoil_poll
// CHECK: load atomic volatile i64
kernel void k(int n) {
    if (n) __builtin_trap();
}
