// Only what is used is linked.
// RUN(CHECK): --target avx2 --stop-after link-builtins
// CHECK-NOT: @_Z3cosf
// CHECK: define internal {{.*}} @_Z3sinf(
// CHECK-NOT: @_Z3cosf
kernel void k(global float *o) {
    *o = sin(*o);
}
