// RUN(CHECK): --target avx2 --stop-after settle-math
#pragma clang fp contract(fast) reassociate(on)

// CHECK: call float @llvm.fma.f32
// CHECK-NOT: fptoui
kernel void k(global uint *o, global float *a) {
    float product = a[0] * a[1];
    *o = product + a[2];
}
