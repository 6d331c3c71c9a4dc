// RUN(FIELDS): --target avx2 --grid 4096/64 --stop-after vectorize
// RUN(TILE): --target avx2 --grid 4096/64 --stop-after vectorize

kernel void k(global int *o, global uchar *pixels, local int (*tile)[18], global int2 *at) {
    int i = get_global_id(0);
#ifdef FIELDS
    // Loads at a constant distance take the lanes' indices, and no vector of pointers, apart.
    // FIELDS-NOT: extractelement <{{[0-9]+}} x ptr
    uchar3 pixel = vload3(0, pixels + at[i].x);
    o[i] = pixel.x * pixel.y + pixel.z;
#else
    // Two indices into local memory become one of 32 bits.
    // TILE: getelementptr i8, ptr addrspace(3) %{{.*}} x i32>
    o[i] = tile[at[i].x][at[i].y];
#endif
}
