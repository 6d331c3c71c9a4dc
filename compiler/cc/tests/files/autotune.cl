// RUN(FIRES): --target avx2 --stop-after choose-widths
// RUN(NEVER): --target avx2 --stop-after choose-widths
// RUN(INDEX): --target avx2 --stop-after choose-widths

#ifdef FIRES
// The kernel is mostly a gather.
// FIRES: "trefoil-autotuned"="true"
kernel void k(global int *o, global int *a) {
    int i = get_global_id(0);
    o[i] = a[a[i]];
}
#elif defined(INDEX)
// The inner loop only works out the index.
// INDEX: "trefoil-autotuned"="true"
kernel void k(global float *o, global float *a, global long *strides, int rank, long n) {
    for (long id = get_global_id(0); id < n; id += get_global_size(0)) {
        long at = 0;
        for (int axis = 0; axis < rank; axis++)
            at = at * strides[axis] + id;
        o[at] = a[at] * a[at + n];
    }
}
#else
// A conversion could come out differently in scalar code.
// NEVER-NOT: "trefoil-autotuned"="true"
kernel void k(global ulong *o, global float *a) {
    int i = get_global_id(0);
    o[i] = a[o[i]];
}
#endif
