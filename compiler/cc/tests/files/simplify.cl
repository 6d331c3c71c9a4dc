// The load of an argument leaves the loop over gangs.
// RUN(CHECK): --target avx2 --stop-after simplify
// CHECK: define void
// CHECK-NOT: phi
// CHECK: load ptr addrspace(1)
kernel void k(global int *o) {
    o[get_global_id(0)] = 1;
}
