// Variables lie at the start of local memory, and barriers are noted.
// RUN(CHECK): --target avx2 --stop-after place-local-memory
// CHECK: define
// CHECK-NOT: @program.k.tile
// CHECK: "trefoil-has-barriers"="true" {{.*}}"trefoil-local-size"="64"
kernel void k(global int *o) {
    local int tile[16];
    tile[get_local_id(0)] = *o;
    barrier(CLK_LOCAL_MEM_FENCE);
    *o = tile[3];
}
