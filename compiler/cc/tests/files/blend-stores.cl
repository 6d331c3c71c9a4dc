// RUN(FIRES): --target avx2 --grid 1/1 --stop-after vectorize-loops
// RUN(NEVER): --target avx2 --grid 1/1 --stop-after vectorize-loops

#ifdef FIRES
// FIRES-NOT: call void @llvm.masked.store
// FIRES: load volatile <8 x float>, ptr addrspace(3)
// FIRES-NOT: call void @llvm.masked.store
#define SPACE local
#else
// Another thread may be writing the elements between.
// NEVER: call void @llvm.masked.store
// NEVER-NOT: blend-stores:
#define SPACE global
#endif

kernel void k(SPACE float *restrict o, global float *restrict a, int n) {
    for (int i = 0; i < n; i++)
        if (a[i] > 0) o[i] = a[i];
}
