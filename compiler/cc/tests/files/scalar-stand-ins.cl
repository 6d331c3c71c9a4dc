// RUN(FIRES): --target avx2 --emit binary -o /dev/null
// RUN(NEVER): --target avx2 --emit binary -o /dev/null

#ifdef FIRES
// FIRES: scalar-stand-ins:
// FIRES: __image_readf: keep-subroutines:
// FIRES: choose-mapping: its code for all formats stays scalar
kernel void k(global float4 *o, read_only image1d_t in) { o[get_global_id(0)] = read_imagef(in, (int)get_global_id(0)); }
#else
// Long launches run this code.
// NEVER-NOT: scalar-stand-ins:
kernel void k(global float4 *o) { o[get_global_id(0)] *= 2; }
#endif
