// The wait for room in the ring stays a function.
// RUN(CHECK): --target gfx1030 --stop-after keep-hostcall
// CHECK: Function Attrs: {{.*}}noinline
// CHECK-NEXT: define {{.*}} @__hostcall(
kernel void k(int n) {
    printf("%d\n", n);
}
