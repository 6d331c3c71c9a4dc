// The types of images, and how linear ones lie in memory. Branches depend only on the format and
// the sampler, which are the same for all work-items.
#pragma once
#include "primitives.h"

typedef constant struct image_argument *Image;

// Clang's header has it only under the feature's macro.
#define CLK_UNORM_INT_2_101010 0x10e5

// Each gets the type, its dimensions, the length of its coordinates and whether it has layers.
// An image over a buffer counts as having no dimension.
#define EACH_SAMPLED_COLOR_IMAGE(F, ...) \
    F(image1d_t, 1, , false, ##__VA_ARGS__) F(image1d_array_t, 1, 2, true, ##__VA_ARGS__) \
    F(image2d_t, 2, 2, false, ##__VA_ARGS__) F(image2d_array_t, 2, 4, true, ##__VA_ARGS__) \
    F(image3d_t, 3, 4, false, ##__VA_ARGS__)
#define EACH_COLOR_IMAGE(F, ...) \
    EACH_SAMPLED_COLOR_IMAGE(F, ##__VA_ARGS__) F(image1d_buffer_t, 0, , false, ##__VA_ARGS__)
#define EACH_DEPTH_IMAGE(F, ...) \
    F(image2d_depth_t, 2, 2, false, ##__VA_ARGS__) \
    F(image2d_array_depth_t, 2, 4, true, ##__VA_ARGS__)
#define EACH_IMAGE(F, ...) EACH_COLOR_IMAGE(F, ##__VA_ARGS__) EACH_DEPTH_IMAGE(F, ##__VA_ARGS__)

#define EACH_MSAA_COLOR_IMAGE(F, ...) \
    F(image2d_msaa_t, 2, 2, false, ##__VA_ARGS__) F(image2d_array_msaa_t, 2, 4, true, ##__VA_ARGS__)
#define EACH_MSAA_DEPTH_IMAGE(F, ...) \
    F(image2d_msaa_depth_t, 2, 2, false, ##__VA_ARGS__) \
    F(image2d_array_msaa_depth_t, 2, 4, true, ##__VA_ARGS__)
#define EACH_MSAA_IMAGE(F, ...) \
    EACH_MSAA_COLOR_IMAGE(F, ##__VA_ARGS__) EACH_MSAA_DEPTH_IMAGE(F, ##__VA_ARGS__)

#define DECLARE_IMAGE_HANDLE(Type, dimensions, n, layered, access) DECLARE_HANDLE(access Type)
EACH_IMAGE(DECLARE_IMAGE_HANDLE, read_only)
EACH_IMAGE(DECLARE_IMAGE_HANDLE, write_only)
EACH_IMAGE(DECLARE_IMAGE_HANDLE, read_write)
EACH_MSAA_IMAGE(DECLARE_IMAGE_HANDLE, read_only)
EACH_MSAA_IMAGE(DECLARE_IMAGE_HANDLE, write_only)
EACH_MSAA_IMAGE(DECLARE_IMAGE_HANDLE, read_write)
DECLARE_HANDLE(sampler_t)

#define IMAGE(image) ((Image)__trefoil_handle(image))

// Coordinates as x, y and z, with any layer in z.
#define PLACE(Scalar) \
    HELPER Scalar##3 place(Scalar c, bool layered) { return (Scalar##3)(c, 0, 0); } \
    HELPER Scalar##3 place(Scalar##2 c, bool layered) { \
        return layered ? (Scalar##3)(c.x, 0, c.y) : (Scalar##3)(c, 0); \
    } \
    HELPER Scalar##3 place(Scalar##4 c, bool layered) { return c.xyz; }
PLACE(int)
PLACE(float)

HELPER int3 extent(Image image) { return (int3)(image->width, image->height, image->depth); }

// The bit that stands for a channel type or order in a set of them.
#define TYPE(name) (1u << (CLK_##name - CLK_SNORM_INT8))
#define ORDER(name) (1u << (CLK_##name - CLK_R))

HELPER bool has_type(Image image, uint set) {
    return set >> (image->channel_type - CLK_SNORM_INT8) & 1;
}

HELPER bool has_order(Image image, uint set) { return set >> (image->channel_order - CLK_R) & 1; }
HELPER bool is_srgb(Image image) { return has_order(image, ORDER(sRGBA) | ORDER(sBGRA)); }
// A depth of 24 bits is stored as a float.
#define FLOAT_TYPES (TYPE(FLOAT) | TYPE(UNORM_INT24))

// The one type whose channels share their bytes. Its order is ABGR, from the highest bits down.
HELPER bool is_packed(Image image) { return image->channel_type == CLK_UNORM_INT_2_101010; }
#define PACKED_SHIFTS (uint4)(30, 20, 10, 0)
#define PACKED_MAX (uint4)(3, 1023, 1023, 1023)

// These sizes are powers of two, in bytes, and are given by their exponents.
HELPER uint channel_shift(Image image) {
    uint bytes = TYPE(SNORM_INT8) | TYPE(UNORM_INT8) | TYPE(SIGNED_INT8) | TYPE(UNSIGNED_INT8) |
                 TYPE(UNORM_INT_2_101010);
    uint words = TYPE(SIGNED_INT32) | TYPE(UNSIGNED_INT32) | FLOAT_TYPES;
    return 1 + has_type(image, words) - has_type(image, bytes);
}

HELPER uint pixel_shift(Image image) {
    uint single = ORDER(R) | ORDER(A) | ORDER(INTENSITY) | ORDER(LUMINANCE) | ORDER(DEPTH) |
                  ORDER(DEPTH_STENCIL);
    uint pairs = ORDER(RG) | ORDER(RA);
    return channel_shift(image) + 2 - 2 * has_order(image, single) - has_order(image, pairs);
}

HELPER global uchar *pixel_address(Image image, int3 at) {
    uint3 u = as_uint3(at);
    ulong row = (ulong)u.y * image->row_pitch + u.z * image->slice_pitch;
    return (global uchar *)image->address + (row + ((ulong)u.x << pixel_shift(image)));
}

// The largest value of a channel of up to 16 bits.
HELPER int unsigned_max(Image image) { return channel_shift(image) ? USHRT_MAX : UCHAR_MAX; }
HELPER int signed_max(Image image) { return unsigned_max(image) >> 1; }
