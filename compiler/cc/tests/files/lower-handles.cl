// No opaque type is left.
// RUN(CHECK): --target avx2 --stop-after lower-handles
// CHECK-NOT: target("spirv
// CHECK: define {{.*}} @program.k(ptr addrspace(1) {{.*}}, ptr addrspace(2) {{.*}}, ptr addrspace(2)
// CHECK-NOT: target("spirv
kernel void k(global float4 *o, read_only image2d_t image, sampler_t s) {
    *o = read_imagef(image, s, (int2)0);
}
