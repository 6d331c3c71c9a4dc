// Addressing, fetching, decoding and filtering.
#include "pixel.h"

OVERLOAD float4 __decode_half(ushort4);

// The channels in memory's order, zero-extended. Those that the image lacks are zero.
HELPER uint4 fetch(Image image, int3 at) {
    global uchar *pixel = pixel_address(image, at);
    uint size = pixel_shift(image);
    uint4 words = 0;
    if (size < 2) {
        words.x = size ? *(global ushort *)pixel : *pixel;
    } else {
        global uint *word = (global uint *)pixel;
        words.x = word[0];
        if (size > 2)
            words.y = word[1];
        if (size > 3)
            return (uint4)(words.xy, word[2], word[3]);
    }
    if (RARELY(is_packed(image)))
        return words.xxxx >> PACKED_SHIFTS & PACKED_MAX;
    if (channel_shift(image) == 0)
        return words.xxxx >> (uint4)(0, 8, 16, 24) & 0xff;
    if (channel_shift(image) == 1)
        return words.xxyy >> (uint4)(0, 16, 0, 16) & 0xffff;
    return words;
}

// With all channels zero, a pixel has the border's colour in every format.
HELPER uint4 fetch_or_border(Image image, uint sampler, int3 at) {
    bool has_border = ADDRESSING(sampler) == CLK_ADDRESS_CLAMP;
    uint4 channels = fetch(image, has_border ? to_edge(image, at) : at);
    return channels & (!has_border || contains(image, at) ? ~0u : 0);
}

HELPER int4 extend_sign(Image image, uint4 channels) {
    uint unused = 32 - (8 << channel_shift(image));
    return as_int4(channels << unused) >> unused;
}

// The reciprocals are near enough to give exactly 1 for the largest value.
HELPER float4 decode(Image image, uint4 channels) {
    if (has_type(image, FLOAT_TYPES))
        return as_float4(channels);
    if (has_type(image, TYPE(HALF_FLOAT)))
        return __decode_half(__builtin_convertvector(channels, ushort4));
    if (has_type(image, TYPE(SNORM_INT8) | TYPE(SNORM_INT16))) {
        int4 value = __builtin_elementwise_max(extend_sign(image, channels), (int4)-signed_max(image));
        return __builtin_convertvector(value, float4) * (1.0f / signed_max(image));
    }
    float4 packed_scale = 1.0f / __builtin_convertvector(PACKED_MAX, float4);
    float4 scale = is_packed(image) ? packed_scale : 1.0f / unsigned_max(image);
    float4 c = __builtin_convertvector(as_int4(channels), float4) * scale;
    return RARELY(is_srgb(image)) ? from_srgb(c) : c;
}

// For an image whose channels are the first one, two or four of RGBA.
HELPER uint4 complete(Image image, uint4 c, uint one) {
    return has_order(image, ORDER(RGBA)) ? c : (uint4)(c.xy, 0, one);
}

// From memory's order to RGBA.
HELPER uint4 arrange(Image image, uint4 c, uint one) {
    if (has_order(image, ORDER(RGBA) | ORDER(sRGBA)))
        return c;
    switch (image->channel_order) {
    case CLK_BGRA:
    case CLK_sBGRA: return c.zyxw;
    case CLK_ARGB: return c.yzwx;
    case CLK_ABGR: return c.wzyx;
    case CLK_A: return (uint4)(0, 0, 0, c.x);
    case CLK_RA: return (uint4)(c.x, 0, 0, c.y);
    case CLK_INTENSITY: return c.xxxx;
    case CLK_LUMINANCE: return (uint4)(c.xxx, one);
    default: return (uint4)(c.xy, 0, one);
    }
}

HELPER float4 arrange(Image image, float4 c) {
    return as_float4(arrange(image, as_uint4(c), as_uint(1.0f)));
}

float4 __image_readf(Image image, uint sampler, int3 at) {
    return arrange(image, decode(image, fetch_or_border(image, sampler, at)));
}

int4 __image_readi(Image image, uint sampler, int3 at) {
    int4 channels = extend_sign(image, fetch_or_border(image, sampler, at));
    return as_int4(arrange(image, as_uint4(channels), 1));
}

uint4 __image_readui(Image image, uint sampler, int3 at) {
    return arrange(image, fetch_or_border(image, sampler, at), 1);
}

// The texture units do not swizzle, and CUDA leaves open what they give for a missing alpha.
HELPER uint4 arrange_texel(Image image, long texture, uint4 c, uint one) {
    return texture < 0 ? arrange(image, c, one) : complete(image, c, one);
}

HELPER ulong handle_of(long texture) { return texture < 0 ? ~texture : texture; }

float4 __texture_readf(Image image, long texture, float2 at) {
    float4 texel = __trefoil_texture_floats(handle_of(texture), at.x, at.y);
    return as_float4(arrange_texel(image, texture, as_uint4(texel), as_uint(1.0f)));
}

int4 __texture_readi(Image image, long texture, float2 at) {
    int4 texel = __trefoil_texture_integers(handle_of(texture), at.x, at.y);
    return as_int4(arrange_texel(image, texture, as_uint4(texel), 1));
}

int3 __image_address(Image image, uint sampler, int3 at, uint dimensions) {
    int3 edge = to_edge(image, at);
    if (ADDRESSING(sampler) != CLK_ADDRESS_CLAMP)
        return edge;
    return dimensions == 3 ? at : (int3)(at.xy, edge.z);
}

// The two pixels along one axis that a filter takes, and their weights. The border's is -1.
struct taps {
    int first, second;
    float first_weight, second_weight;
};

// In pixels, from -1 to size + 1 whatever the coordinate is.
HELPER float unnormalize(uint sampler, float s, int size) {
    if (ADDRESSING(sampler) == CLK_ADDRESS_REPEAT)
        s -= __builtin_elementwise_floor(s);
    if (ADDRESSING(sampler) == CLK_ADDRESS_MIRRORED_REPEAT)
        s = __builtin_elementwise_abs(s - 2 * __builtin_elementwise_rint(s / 2));
    s *= sampler & CLK_NORMALIZED_COORDS_TRUE ? size : 1;
    s = s > -1 ? s : -1;
    return s < size + 1 ? s : size + 1;
}

HELPER int wrap(uint sampler, int i, int size) {
    if (ADDRESSING(sampler) == CLK_ADDRESS_REPEAT)
        return i < 0 ? i + size : i >= size ? i - size : i;
    return i;
}

HELPER int nearest(uint sampler, float s, int size) {
    return wrap(sampler, __builtin_elementwise_floor(unnormalize(sampler, s, size)), size);
}

HELPER int layer_of(Image image, float s) {
    return __builtin_elementwise_rint(clamp(s, 0.0f, (float)(image->depth - 1)));
}

int3 __image_nearest(Image image, uint sampler, float3 at, uint dimensions, bool layered) {
    int3 pixel = (int3)(nearest(sampler, at.x, image->width), 0, layered ? layer_of(image, at.z) : 0);
    if (dimensions > 1)
        pixel.y = nearest(sampler, at.y, image->height);
    if (dimensions > 2)
        pixel.z = nearest(sampler, at.z, image->depth);
    return __image_address(image, sampler, pixel, dimensions);
}

HELPER struct taps taps_of(uint sampler, float s, int size) {
    bool linear = sampler & CLK_FILTER_LINEAR;
    float u = unnormalize(sampler, s, size) - (linear ? 0.5f : 0);
    float whole = __builtin_elementwise_floor(u), part = linear ? u - whole : 0;
    int first = wrap(sampler, whole, size), second = wrap(sampler, (int)whole + 1, size);
    bool border = ADDRESSING(sampler) == CLK_ADDRESS_CLAMP;
    return (struct taps){
        to_edge(first, size),
        to_edge(second, size),
        border && (uint)first >= size ? -1 : 1 - part,
        border && (uint)second >= size ? -1 : part,
    };
}

// One loop serves both filters, so that a kernel holds one copy of the decoder.
float4 __image_filter(Image image, uint sampler, float3 at, uint dimensions, bool layered) {
#pragma OPENCL FP_CONTRACT ON
    struct taps x = taps_of(sampler, at.x, image->width), y = {0, 0, 1, 0}, z = y;
    if (dimensions > 1)
        y = taps_of(sampler, at.y, image->height);
    if (dimensions > 2)
        z = taps_of(sampler, at.z, image->depth);
    if (layered)
        z.first = z.second = layer_of(image, at.z);

    float4 sum = -0.0f;
    uint count = sampler & CLK_FILTER_LINEAR ? 1 << dimensions : 1;
#pragma nounroll
    for (uint i = 0; i < count; i++) {
#define TAP(axis, bit, suffix) (i & bit ? axis.second##suffix : axis.first##suffix)
        uint4 channels = fetch(image, (int3)(TAP(x, 1, ), TAP(y, 2, ), TAP(z, 4, )));
        float3 weight = (float3)(TAP(x, 1, _weight), TAP(y, 2, _weight), TAP(z, 4, _weight));
        // The border is zero, even beside an infinite pixel.
        if (ADDRESSING(sampler) == CLK_ADDRESS_CLAMP)
            channels &= (weight.x < 0) | (weight.y < 0) | (weight.z < 0) ? 0 : ~0u;
        sum += decode(image, channels) * __builtin_elementwise_abs(weight.x * weight.y * weight.z);
    }
    return arrange(image, sum);
}
