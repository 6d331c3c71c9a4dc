// Encoding and storing.
#include "pixel.h"

OVERLOAD ushort4 __encode_half(float4);

// From RGBA to memory's order.
HELPER uint4 arrange(Image image, uint4 c) {
    switch (image->channel_order) {
    case CLK_BGRA: return c.zyxw;
    case CLK_ARGB: return c.wxyz;
    case CLK_ABGR: return c.wzyx;
    case CLK_A: return c.wwww;
    case CLK_RA: return c.xwww;
    default: return c;
    }
}

HELPER void store(Image image, int3 at, uint4 color) {
    uint4 words = arrange(image, color);
    if (RARELY(is_packed(image))) {
        words <<= PACKED_SHIFTS;
        words.x |= words.y | words.z | words.w;
    } else if (channel_shift(image) == 0)
        words.x = (words.x & 0xff) | (words.y & 0xff) << 8 | (words.z & 0xff) << 16 | words.w << 24;
    if (channel_shift(image) == 1)
        words.xy = (words.xz & 0xffff) | words.yw << 16;
    if (!contains(image, at))
        return;

    global uchar *pixel = pixel_address(image, at);
    uint size = pixel_shift(image);
    if (size == 0)
        *pixel = words.x;
    else if (size == 1)
        *(global ushort *)pixel = words.x;
    else if (size == 2)
        *(global uint *)pixel = words.x;
    else if (size == 3)
        vstore2(words.xy, 0, (global uint *)pixel);
    else
        vstore4(words, 0, (global uint *)pixel);
}

void __image_writef(Image image, int3 at, float4 color) {
    uint4 channels = as_uint4(color);
    if (has_type(image, TYPE(HALF_FLOAT))) {
        channels = __builtin_convertvector(__encode_half(color), uint4);
    } else if (!has_type(image, TYPE(FLOAT))) {
        bool is_signed = has_type(image, TYPE(SNORM_INT8) | TYPE(SNORM_INT16));
        float4 high = is_signed ? signed_max(image) : unsigned_max(image);
        high = is_packed(image) ? __builtin_convertvector(PACKED_MAX, float4).wzyx : high;
        float4 scaled = clamp(color == color ? color * high : 0, is_signed ? -high - 1 : 0, high);
        channels = as_uint4(__builtin_convertvector(__builtin_elementwise_rint(scaled), int4));
    }
    store(image, at, channels);
}

void __image_writei(Image image, int3 at, int4 color) {
    int high = channel_shift(image) == 2 ? INT_MAX : signed_max(image);
    store(image, at, as_uint4(clamp(color, ~high, high)));
}

void __image_writeui(Image image, int3 at, uint4 color) {
    store(image, at, min(color, channel_shift(image) == 2 ? UINT_MAX : unsigned_max(image)));
}
