// A move of unknown length goes down if its destination lies above.
// RUN(CHECK): --target avx2 --stop-after expand-copies
// CHECK: define
// CHECK-NOT: @llvm.memmove
// CHECK: icmp {{(samesign )?}}ugt ptr
// CHECK: load i8
// CHECK: store i8
kernel void k(global int *o, int n) {
    __builtin_memmove(o + o[0], o + 8, n);
}
