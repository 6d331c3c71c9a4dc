// What no kernel uses goes, and variables become values.
// RUN(CHECK): --target avx2 --stop-after tidy
// CHECK-NOT: {{unused|alloca}}
// CHECK: store i32 3
// CHECK-NOT: {{unused|alloca}}
int unused(int x) { return x; }
kernel void k(global int *o) {
    int x = 3;
    *o = x;
}
