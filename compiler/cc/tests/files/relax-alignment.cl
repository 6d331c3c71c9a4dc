// A vector claims the alignment of its element.
// RUN(CHECK): --target avx2 --stop-after relax-alignment
// CHECK: load <8 x float>, {{.*}} align 4
// CHECK: store <2 x double> {{.*}} align 8
kernel void k(global float8 *o, global double2 *d) {
    o[0] = o[1];
    d[0] = d[1];
}
