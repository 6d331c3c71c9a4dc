// A sub-group of the general code may span rows.
// RUN(CHECK): --target avx2 --stop-after derive-ids
// CHECK: define i32 @__kernel_0(
// CHECK: udiv i32
// CHECK: urem i32
kernel void k(global int *o) {
    o[get_local_id(1)] = get_sub_group_local_id();
}
