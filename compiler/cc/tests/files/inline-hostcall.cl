// That function is inlined after all.
// RUN(CHECK): --target sm_90 --stop-after inline-hostcall
// CHECK-NOT: @__hostcall
// CHECK: store atomic i32 {{.*}} release
// CHECK-NOT: @__hostcall
kernel void k(int n) {
    printf("%d\n", n);
}
