// Only operands of 23 or 24 bits are scaled.
// RUN(CHECK): --target gfx900 --stop-after scale-division
// RUN(VECTOR): --target gfx900 --stop-after scale-division
// CHECK: [[X:%[^ ]+]] = shl i32 {{.*}}, 2
// CHECK-NEXT: [[Y:%[^ ]+]] = shl i32 {{.*}}, 2
// CHECK-NEXT: udiv i32 [[X]], [[Y]]
// CHECK-NOT: shl i32
// CHECK: udiv i32
// An element counts by itself, though the other has 32 bits.
// VECTOR: [[X:%[^ ]+]] = shl i32 {{.*}}, 2
// VECTOR-NEXT: [[Y:%[^ ]+]] = shl i32 {{.*}}, 2
// VECTOR-NEXT: udiv i32 [[X]], [[Y]]
kernel void k(global uint *a) {
#ifdef VECTOR
    global uint2 *v = (global uint2 *)a;
    uint2 mask = (uint2)(0xffffff, ~0u);
    v[0] = (v[1] & mask) / (v[2] & mask | 1);
#else
    a[0] = (a[1] & 0xffffff) / (a[2] & 0xffffff | 1);
    a[3] = (a[4] & 0x3fffff) / (a[5] & 0x3fffff | 1);
#endif
}
