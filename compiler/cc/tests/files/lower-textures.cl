// The image and the constant sampler get a slot.
// RUN(CHECK): --target sm_90 --stop-after lower-textures
// CHECK: @llvm.nvvm.tex.unified.2d.v4f32
// CHECK: "trefoil-textures"="{{[0-9]+}}=18"
constant sampler_t nearest = CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;
kernel void k(global float4 *o, read_only image2d_t image) {
    *o = read_imagef(image, nearest, (float2)1);
}
