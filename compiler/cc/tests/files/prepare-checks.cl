// RUN(CHECK): --target avx2 --check-bounds --stop-after prepare-checks
// RUN(OFF): --target avx2 --stop-after prepare-checks

// CHECK: define internal void @check.fault(
// CHECK: call i32 @__hostcall_send
// OFF-NOT: @check.
kernel void k(global int *o) { o[0] = 1; }
