// A call becomes packets for the host.
// RUN(CHECK): --target avx2 --stop-after lower-printf
// CHECK-NOT: @printf(
// CHECK: call {{.*}} @__hostcall_send(
// CHECK-NOT: @printf(
kernel void k(int n) {
    printf("%d\n", n);
}
