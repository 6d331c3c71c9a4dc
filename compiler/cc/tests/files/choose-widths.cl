// There is code for any gang, and for full ones.
// RUN(CHECK): --target avx2 --stop-after choose-widths
// CHECK-DAG: "trefoil-full"="false" {{.*}}"trefoil-width"="8"
// CHECK-DAG: "trefoil-full"="true" {{.*}}"trefoil-width"="16"
kernel void k(global float *o, global float *a) {
    int i = get_global_id(0);
    o[i] = a[i];
}
