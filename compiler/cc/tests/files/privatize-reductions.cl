// RUN(FIRES): --target avx2 --stop-after privatize-reductions
// RUN(NEVER): --target avx2 --stop-after privatize-reductions

#ifdef FIRES
// The bins are only counted into.
// FIRES: atomicrmw add {{.*}} syncscope("singlethread")
// FIRES: "trefoil-reductions"="{{[0-9]+}},4,add,0"
kernel void k(global uint *bins, global uchar *a) {
    atomic_inc(bins + a[get_global_id(0)]);
}
#else
// The old count is used.
// NEVER-NOT: atomicrmw add {{.*}} syncscope("singlethread")
kernel void k(global uint *bins, global uchar *a) {
    int i = get_global_id(0);
    a[i] = atomic_inc(bins + a[i]);
}
#endif
