// RUN(FIRES): --target avx2 --grid 4096/1 --stop-after choose-widths
// RUN(NEVER): --target avx2 --grid 4096/1 --stop-after choose-widths

#ifdef FIRES
// Neighbouring groups touch neighbouring memory.
// FIRES: "trefoil-observes-groups"="false"
// FIRES-SAME: "trefoil-width"="16"
kernel void k(global float *o) {
    o[get_group_id(0) * get_local_size(0) + get_local_id(0)] *= 2;
}
#else
// Each walks a stretch of its own.
// NEVER: "trefoil-width"="1"
kernel void k(global float *o, int n) {
    for (int i = 0; i < n; i++) o[get_group_id(0) * n + i] *= 2;
}
#endif
