// LLVM would make the update a relaxed one.
// RUN(CHECK): --target sm_90 --stop-after order-atomics
// CHECK: fence syncscope("device") seq_cst
// CHECK-NEXT: atomicrmw add
// CHECK-NEXT: fence syncscope("device") acquire
kernel void k(global atomic_int *o) {
    atomic_fetch_add(o, 1);
}
