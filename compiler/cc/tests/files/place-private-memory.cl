// An array leaves the stack, and a gang has one for each lane.
// RUN(CHECK): --target avx2 --stop-after place-private-memory
// CHECK-NOT: alloca
// CHECK: "trefoil-private-size"="2048"
kernel void k(global int *o, global int *a) {
    int i = get_global_id(0);
    int t[64];
    for (int j = 0; j < a[0]; j++) t[j] = a[i + j];
    o[i] = t[a[1]];
}
