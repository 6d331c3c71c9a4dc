// RUN(FIRES): --target avx2 --grid 1 --stop-after vectorize-loops
// RUN(NEVER): --target avx2 --grid 1 --stop-after vectorize-loops
// RUN(JOINED): --target avx2 --grid 1 --stop-after vectorize-loops

#ifdef FIRES
// The work-item's own loop has independent rounds.
// FIRES: vectorize-loops:
kernel void k(global int *o, int n) {
    for (int j = 0; j < n; j++) o[j] *= j;
}
#elif defined(JOINED)
// JOINED-NOT: call {{.*}}@llvm.floor.f32
// JOINED: call <3 x float> @llvm.floor.v3f32
kernel void k(global float4 *o) { o[0].xyz = floor(o[1].xyz / o[2].xyz) * o[3].xyz; }
#else
// Each round needs the last.
// NEVER-NOT: vectorize-loops:
kernel void k(global int *o, int n) {
    int x = 0;
    for (int j = 0; j < n; j++) x = o[x];
    *o = x;
}
#endif
