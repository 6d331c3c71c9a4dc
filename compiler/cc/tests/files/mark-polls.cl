// The plain load that waits becomes volatile, and the one after the wait does not.
// RUN(CHECK): --target sm_90 --stop-after mark-polls
// CHECK: load volatile i32
// CHECK: load float
kernel void k(global int *turn, global float *data) {
    while (*turn != get_global_id(0)) mem_fence(CLK_GLOBAL_MEM_FENCE);
    *data += 1;
    mem_fence(CLK_GLOBAL_MEM_FENCE);
    *turn += 1;
}
