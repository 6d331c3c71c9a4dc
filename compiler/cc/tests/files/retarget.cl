// Private memory and the device's scope get AMD's names.
// RUN(CHECK): --target gfx1030 --stop-after retarget
// CHECK: target triple = "amdgcn-amd-amdhsa"
// CHECK: alloca [99 x i32], {{.*}} addrspace(5)
// CHECK: atomicrmw add {{.*}} syncscope("agent")
kernel void k(global int *o) {
    int t[99];
    t[o[0]] = 1;
    atomic_add(o, t[o[1]]);
}
