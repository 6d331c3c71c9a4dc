// RUN(FIRES): --target avx2 --constant 232=4277 --constant 236=4318 --stop-after optimize
// RUN(NEVER): --target avx2 --stop-after optimize

// RGBA floats need no decoding.
// FIRES-NOT: {{[su]}}itofp
// FIRES: k: fix-formats:
// NEVER: {{[su]}}itofp
kernel void k(global float4 *o, read_only image2d_t image) {
    o[get_global_id(0)] = read_imagef(image, (int2)(get_global_id(0), 0));
}
