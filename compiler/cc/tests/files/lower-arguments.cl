// The entry loads each argument from its place, and notes where the buffers are.
// RUN(CHECK): --target avx2 --stop-after lower-arguments
// CHECK: define void @__kernel_0(ptr addrspace(2) {{.*}}%0)
// CHECK: load ptr addrspace(1)
// CHECK: load i8
// CHECK: call {{.*}} @program.k(
// CHECK: "trefoil-buffers"="{{[0-9]+ [0-9]+}}"
kernel void k(global int *o, char c, constant int *a) {
    *o = a[c];
}
