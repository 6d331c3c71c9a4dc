// RUN(AMD): --target gfx1030 --stop-after lower-primitives
// RUN(NVIDIA): --target sm_90 --stop-after lower-primitives
// AMD: call {{.*}} @llvm.amdgcn.s.barrier()
// AMD: call {{.*}} @llvm.amdgcn.workitem.id.y()
// NVIDIA: call {{.*}} @llvm.nvvm.barrier.cta.sync.aligned.all(
// NVIDIA: call {{.*}} @llvm.nvvm.read.ptx.sreg.tid.y()
kernel void k(global int *o) {
    barrier(CLK_GLOBAL_MEM_FENCE);
    *o = get_local_id(1);
}
