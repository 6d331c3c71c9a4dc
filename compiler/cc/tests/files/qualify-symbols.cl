// The program's names get a prefix. What it only declares keeps its name.
// RUN(CHECK): --target avx2 --stop-after qualify-symbols
// CHECK: @program.memcpy =
// CHECK: define {{.*}} @program.k(
// CHECK: declare {{.*}} @_Z13get_global_idj(
constant int memcpy[2] = {1, 2};
kernel void k(global int *o) {
    *o = memcpy[get_global_id(0)];
}
