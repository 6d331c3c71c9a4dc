// The entry is all that is left, whatever the program asks.
// RUN(CHECK): --target avx2 --stop-after inline
// CHECK-NOT: twice
// CHECK: define void @__kernel_0(
// CHECK-NOT: {{define|twice}}
__attribute__((noinline)) int twice(int x) { return 2 * x; }
kernel void k(global int *o) {
    *o = twice(*o);
}
