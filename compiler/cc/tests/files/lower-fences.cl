// The device's scope becomes the system's, and a barrier holds the compiler.
// RUN(CHECK): --target avx2 --stop-after lower-fences
// CHECK: target triple = "x86_64
// CHECK-NOT: syncscope("device")
// CHECK: fence syncscope("singlethread")
// CHECK-NEXT: @__trefoil_barrier
// CHECK-NOT: syncscope("device")
kernel void k(global int *o) {
    atomic_inc(o);
    barrier(CLK_GLOBAL_MEM_FENCE);
}
