// RUN(FIRES): --target avx2 --stop-after vectorize
// RUN(NEVER): --target avx2 --stop-after vectorize

#ifdef FIRES
// All elements are treated alike.
// FIRES: add <{{128|256|512}} x i8>
kernel void k(global uchar16 *o, global uchar16 *a) {
    int i = get_global_id(0);
    o[i] += a[i];
}
#else
// They are not.
// NEVER-NOT: memory-order:
kernel void k(global uchar2 *o) {
    int i = get_global_id(0);
    o[i] = (uchar2)(o[i].x + 1, o[i].y / 3);
}
#endif
