// RUN(FIRES): --target sm_90 --stop-after optimize
// RUN(NEVER): --target sm_90 --stop-after optimize

#ifdef FIRES
// Each round of the loop is 125 of the program's.
// FIRES: = add nuw nsw i32 %{{.*}}, 125
#define ROUNDS 1000
#else
// No factor divides a prime.
// NEVER-NOT: = add nuw nsw i32 %{{.*}}, 125
#define ROUNDS 1009
#endif

kernel void k(global float *o) {
    float x = o[0], y = o[1];
    for (int i = 0; i < ROUNDS; i++) {
        x = fma(x, y, y);
        y = fma(x, y, x);
    }
    o[0] = y;
}
