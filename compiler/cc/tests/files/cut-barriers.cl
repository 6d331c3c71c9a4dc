// The function returns at the barrier, and keeps what it cannot recompute.
// RUN(CHECK): --target avx2 --stop-after cut-barriers
// CHECK-NOT: call {{.*}} @__trefoil_barrier
// CHECK: "trefoil-regions"="2" {{.*}}"trefoil-state-size"="{{[1-9]}}
kernel void k(global float *o, global float *a) {
    int i = get_global_id(0);
    float x = a[i] * a[i];
    barrier(CLK_GLOBAL_MEM_FENCE);
    o[i] = x;
}
