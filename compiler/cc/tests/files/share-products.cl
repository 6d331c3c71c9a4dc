// RUN(FIRES): --target gfx1030 --disable add-variants --emit asm
// RUN(NEVER): --target gfx1030 --disable add-variants --emit asm

// FIRES-NOT: v_mul_{{lo|hi}}
// FIRES: k: share-products: a product gives both its halves
// NEVER: v_mul_lo_u32
kernel void k(global uint2 *o, uint n) {
    uint2 x = o[get_local_id(0)];
#ifdef FIRES
    o[get_local_id(0)] = (uint2)(x.x * x.y, mul_hi(x.x, x.y));
    uint2 y = o[get_local_id(0) + 1024];
    o[get_local_id(0) + 1024] = x * y ^ mul_hi(x, y);
#else
    o[get_local_id(0)] = (uint2)(x.x * n, mul_hi(x.x, x.y));
#endif
}
