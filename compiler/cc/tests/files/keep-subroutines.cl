// RUN(FIRES): --target avx2 --stop-after inline
// RUN(NEVER): --target avx2 --stop-after inline

#define FOUR(step) step step step step
uint stir(uint x) {
    FOUR(FOUR(FOUR(FOUR(x = x * 33 ^ x >> 7;))))
    return x;
}

#ifdef FIRES
// Inlined, the function would make the kernel large.
// FIRES: call {{.*}} @program.stir(
kernel void k(global uint *o) {
    FOUR(FOUR(*o = stir(*o);)) FOUR(*o = stir(*o);)
}
#else
// A small program is inlined whole.
// NEVER-NOT: call {{.*}} @program.stir(
kernel void k(global uint *o) {
    FOUR(*o = stir(*o);)
}
#endif
