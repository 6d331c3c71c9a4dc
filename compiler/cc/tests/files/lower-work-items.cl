// Ids are parameters, and the function returns the region to run next.
// RUN(CHECK): --target avx2 --stop-after lower-work-items
// CHECK: define i32 @__kernel_0(
// CHECK-NOT: call
// CHECK: ret i32 -1
kernel void k(global int *o) {
    o[get_global_id(0)] = get_local_id(1);
}
