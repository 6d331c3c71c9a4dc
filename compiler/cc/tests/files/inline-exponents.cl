// A uniform exponential never became an instruction, and gets the library's code.
// RUN(CHECK): --target avx512 --stop-after inline-exponents
// CHECK: define void
// CHECK-NOT: call {{.*}} @avx512.
kernel void k(global float *o, global float *a) {
    o[get_global_id(0)] = exp(*a);
}
