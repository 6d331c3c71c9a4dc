// RUN(CHECK): --target avx2 --check-bounds --stop-after add-checks
// RUN(CHECK): --target sm_90 --check-bounds --stop-after add-checks
// RUN(OFF): --target avx2 --stop-after add-checks

// CHECK-LABEL: define void @__kernel_0(
// CHECK: br i1 %{{.*}}, label %{{.*}}, label %{{.*}}, !prof
// CHECK: store i32 7, ptr addrspace(1)
// CHECK: call void @check.fault(
// OFF-NOT: @check.
// OFF-NOT: trefoil.line
kernel void k(global int *o, int i) { o[i] = 7; }
