// A kernel that tests a local pointer has a gap before its variables.
// RUN(CHECK): --target sm_90 --stop-after lower-null
// CHECK: "trefoil-reserved-local-size"="128"
kernel void k(global int *o, local int *tile, int n) {
    local int *p = n ? tile : 0;
    *o = p != 0;
}
