// An invariant leaves its loop, and a hint about one work-item goes.
// RUN(CHECK): --target avx2 --stop-after optimize
// CHECK: define
// CHECK-NOT: call void @llvm.assume
// CHECK: mul nuw nsw i32
// CHECK: phi i32
kernel void k(global int *o, int n) {
    __builtin_assume(n > 0);
    for (int j = 0; j < n; j++) o[j] = n * n;
}
