// What the overloads in image/access.cl are made of. A `sampler` is its CLK_ bits.
#pragma once
#include "image.h"

float4 __image_filter(Image, uint sampler, float3 at, uint dimensions, bool layered);
// The pixel that a nearest filter takes; outside the image if that is the border.
int3 __image_nearest(Image, uint sampler, float3 at, uint dimensions, bool layered);
int3 __image_address(Image, uint sampler, int3 at, uint dimensions);

// Reads take a pixel that those two have given for the sampler. Outside the image, writes do nothing.
float4 __image_readf(Image, uint sampler, int3 at);
int4 __image_readi(Image, uint sampler, int3 at);
uint4 __image_readui(Image, uint sampler, int3 at);
void __image_writef(Image, int3 at, float4 color);
void __image_writei(Image, int3 at, int4 color);
void __image_writeui(Image, int3 at, uint4 color);

// What the texture units know a read-only 2D image with this sampler by, or zero if they do not.
// The bits are inverted if the channels in memory are not in RGBA's order.
CONST long __image_texture(Image, uint sampler);
float4 __texture_readf(Image, long texture, float2 at);
int4 __texture_readi(Image, long texture, float2 at);

HELPER bool contains(Image image, int3 at) {
    return ((uint)at.x < image->width) & ((uint)at.y < image->height) & ((uint)at.z < image->depth);
}

#define ADDRESSING(sampler) ((sampler) & 0xe)

HELPER int to_edge(int i, int size) {
    return __builtin_elementwise_min(__builtin_elementwise_max(i, 0), size - 1);
}

HELPER int3 to_edge(Image image, int3 at) {
    int3 size = extent(image);
    return (int3)(to_edge(at.x, size.x), to_edge(at.y, size.y), to_edge(at.z, size.z));
}

HELPER float from_srgb(float c) {
    float curve = native_exp2(2.4f * native_log2(mad(c, 1 / 1.055f, 0.055f / 1.055f)));
    return c <= 0.04045f ? c * (1 / 12.92f) : c < 1 ? curve : 1;
}

HELPER float4 from_srgb(float4 c) {
    return (float4)(from_srgb(c.x), from_srgb(c.y), from_srgb(c.z), c.w);
}
