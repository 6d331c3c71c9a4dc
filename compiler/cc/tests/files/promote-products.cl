// RUN(FIRES): --target sm_90 --stop-after promote-products
// RUN(NEVER): --target sm_90 --stop-after promote-products

#ifdef FIRES
// The sum stays in two words from one round to the next.
// FIRES-NOT: mul <2 x i16>
// FIRES: mul i32
// FIRES-NOT: mul <2 x i16>
kernel void k(global short2 *o, int n) {
    short2 x = o[0], y = o[1];
    for (int i = 0; i < n; i++)
        x = x * x + y;
    o[0] = x;
}
#else
// The card adds a pair at once.
// NEVER: add <2 x i16>
kernel void k(global short2 *o) {
    o[0] += o[1];
}
#endif
