// The gang's function gives way to one that the driver can call.
// RUN(CHECK): --target avx2 --stop-after build-groups
// CHECK-NOT: define i32
// CHECK: define void @__kernel_0(ptr addrspace(2) {{.*}}, ptr addrspace(3)
// CHECK-NOT: define i32
// It counts on a stack on which spills of vectors are aligned.
// CHECK: !"override-stack-alignment", i32 64
kernel void k(global float *o, global float *a) {
    int i = get_global_id(0);
    float x = a[i] * a[i];
    barrier(CLK_GLOBAL_MEM_FENCE);
    o[i] = x;
}
