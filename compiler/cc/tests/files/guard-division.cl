// Zero and -1 are replaced as divisors. A positive constant needs no guard.
// RUN(CHECK): --target avx2 --stop-after guard-division
// CHECK: [[SAFE:%[0-9]+]] = select i1 {{.*}}, i32 1,
// CHECK: sdiv i32 {{.*}}, [[SAFE]]
// CHECK-NEXT: sdiv i32 {{.*}}, 7
kernel void k(global int *o) {
    o[0] = o[1] / o[2] / 7;
}
