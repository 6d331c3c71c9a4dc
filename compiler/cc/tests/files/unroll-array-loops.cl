// RUN(FIRES): --target sm_90 --stop-after promote-arrays
// RUN(NEVER): --target sm_90 --stop-after promote-arrays

#ifdef FIRES
// FIRES-NOT: alloca
#define INDEX j
#else
// The array would stay in memory all the same.
// NEVER-NOT: unroll-array-loops:
#define INDEX (j + n) % 12
#endif
kernel void k(global float *o, uint n) {
    float t[12];
    for (int j = 0; j < 12; j++) t[j] = o[j];
    for (int j = 0; j < 12; j++) t[INDEX] = sin(t[INDEX]) + cos(t[INDEX] * 3);
    for (int j = 0; j < 12; j++) o[j] = t[j];
}
