// Without ROCm the library's own code stays. tests/rocm.rs has the other case.
// RUN(CHECK): --target gfx1030 --stop-after link-rocm
// CHECK-NOT: {{__trefoil_rocm|__ocml}}
// CHECK: @llvm.fma
kernel void k(global float *o) {
    *o = cos(*o);
}
