// RUN(CHECK): --target avx2 -g -cl-opt-disable --stop-after show-variables

// CHECK: #dbg_declare(ptr {{.*}}!DIExpression(DW_OP_deref
// CHECK: !DILocalVariable(name: "__global_id"
kernel void k(global int *o) {
    int id = get_global_id(0);
    barrier(CLK_GLOBAL_MEM_FENCE);
    o[id] = id;
}
