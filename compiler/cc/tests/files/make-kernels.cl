// RUN(AMD): --target gfx1030 --stop-after make-kernels
// RUN(NVIDIA): --target sm_90 --stop-after make-kernels
// AMD: define amdgpu_kernel void @__kernel_0({{.*}} byref
// AMD: "amdgpu-flat-work-group-size"="1,512"
// NVIDIA: define ptx_kernel void @__kernel_0({{.*}} byval
// NVIDIA: "nvvm.maxntid"="512"
__attribute__((reqd_work_group_size(32, 8, 2))) kernel void k(global int *o) { *o = 1; }
