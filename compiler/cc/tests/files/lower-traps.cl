// A trap becomes a report.
// RUN(CHECK): --target avx2 --stop-after lower-traps
// CHECK-NOT: call void @llvm.trap
// CHECK: call void @trap.report(i64 0)
kernel void k(int n) {
    if (n) __builtin_trap();
}
