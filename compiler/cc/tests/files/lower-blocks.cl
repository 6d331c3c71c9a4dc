// A block's kernel is named by its index.
// RUN(CHECK): --target avx2 --stop-after lower-blocks
// CHECK: call {{.*}} @__enqueue_kernel_basic({{.*}} inttoptr (i64 1 to ptr addrspace(4))
kernel void k(global int *o) {
    enqueue_kernel(get_default_queue(), 0, ndrange_1D(1), ^{ *o = 1; });
}
