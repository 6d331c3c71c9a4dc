// The overloads of read_image and write_image.
#include "descriptor.h"

#define SAMPLER(sampler) ((uint)(size_t)__trefoil_handle(sampler))

// SPIR-V's integers have no sign: the image's type decides.
HELPER bool is_signed(Image image) {
    return has_type(image, TYPE(SIGNED_INT8) | TYPE(SIGNED_INT16) | TYPE(SIGNED_INT32));
}

HELPER int4 __image_read_int(Image image, uint sampler, int3 at) {
    return is_signed(image) ? __image_readi(image, sampler, at)
                            : as_int4(__image_readui(image, sampler, at));
}

HELPER void __image_write_int(Image image, int3 at, int4 color) {
    if (is_signed(image))
        __image_writei(image, at, color);
    else
        __image_writeui(image, at, as_uint4(color));
}

#define __texture_read_int __texture_readi
#define __texture_readui(...) as_uint4(__texture_readi(__VA_ARGS__))

// Returns from the overload if the texture units can do its work.
#define TRY_TEXTURE(applies, bits, at, kind, finish) \
    long texture = applies ? __image_texture(IMAGE(image), bits) : 0; \
    if (texture) \
        return finish(__texture_read##kind(IMAGE(image), texture, at));

// The same on a target whose texture units do all of it.
#define TRY_DESCRIPTOR(read, dimensions, kind, finish) \
    if (__trefoil_has_image_descriptors()) \
        return finish(hardware_color##kind(IMAGE(image), read, dimensions));

#define HARDWARE_SAMPLE(dimensions, layered) \
    hardware_sample(IMAGE(image), SAMPLER(sampler), place(at, layered), dimensions, layered)

#define IS_CONSTANT_read_only true
#define IS_CONSTANT_read_write false
#define IS_FLAT(dimensions, layered) (dimensions == 2 && !layered)
#define NO_SAMPLER (CLK_ADDRESS_NONE | CLK_FILTER_NEAREST)
#define CENTRE(at) (__builtin_convertvector(place(at, false).xy, float2) + 0.5f)

// `Color` is the overload's type and `kind` names the function that does the work.
// `finish` makes a Color of that function's result, and `prepare` does the reverse.
#define READ(Type, dimensions, n, layered, access, name, Color, kind, finish) \
    OVERLOAD Color read_image##name(access Type image, int##n at) { \
        TRY_DESCRIPTOR( \
            hardware_load(IMAGE(image), place(at, layered), dimensions, layered, IS_CONSTANT_##access), \
            dimensions, kind, finish) \
        bool applies = IS_CONSTANT_##access && IS_FLAT(dimensions, layered); \
        TRY_TEXTURE(applies, NO_SAMPLER, CENTRE(at), kind, finish) \
        int3 pixel = __image_address(IMAGE(image), CLK_ADDRESS_NONE, place(at, layered), dimensions); \
        return finish(__image_read##kind(IMAGE(image), CLK_ADDRESS_NONE, pixel)); \
    }

#define SAMPLE_f(...) __image_filter(__VA_ARGS__)
#define NEAREST(read, image, bits, ...) read(image, bits, __image_nearest(image, bits, __VA_ARGS__))
#define SAMPLE_i(...) NEAREST(__image_readi, __VA_ARGS__)
#define SAMPLE__int(...) NEAREST(__image_read_int, __VA_ARGS__)
#define SAMPLE_ui(...) NEAREST(__image_readui, __VA_ARGS__)

#define SAMPLE(Type, dimensions, n, layered, name, Color, kind, finish) \
    OVERLOAD Color read_image##name(read_only Type image, sampler_t sampler, int##n at) { \
        TRY_DESCRIPTOR(HARDWARE_SAMPLE(dimensions, layered), dimensions, kind, finish) \
        TRY_TEXTURE(IS_FLAT(dimensions, layered), SAMPLER(sampler), CENTRE(at), kind, finish) \
        int3 pixel = __image_address(IMAGE(image), SAMPLER(sampler), place(at, layered), dimensions); \
        return finish(__image_read##kind(IMAGE(image), SAMPLER(sampler), pixel)); \
    } \
    OVERLOAD Color read_image##name(read_only Type image, sampler_t sampler, float##n at) { \
        TRY_DESCRIPTOR(HARDWARE_SAMPLE(dimensions, layered), dimensions, kind, finish) \
        TRY_TEXTURE(IS_FLAT(dimensions, layered), SAMPLER(sampler), place(at, false).xy, kind, finish) \
        return finish( \
            SAMPLE_##kind(IMAGE(image), SAMPLER(sampler), place(at, layered), dimensions, layered)); \
    }

#define WRITE(Type, dimensions, n, layered, access, name, Color, kind, prepare) \
    OVERLOAD void write_image##name(access Type image, int##n at, Color color) { \
        int3 pixel = place(at, layered); \
        if (layered) \
            pixel.z = clamp(pixel.z, 0, (int)IMAGE(image)->depth - 1); \
        if (__trefoil_has_image_descriptors()) \
            __trefoil_image_store(IMAGE(image), dimensions, layered, pixel.x, pixel.y, pixel.z, \
                                  as_float4(prepare(color))); \
        else \
            __image_write##kind(IMAGE(image), pixel, prepare(color)); \
    }

#define ALL(EACH, EACH_SAMPLED, name, Color, kind, finish, prepare) \
    EACH(READ, read_only, name, Color, kind, finish) \
    EACH(READ, read_write, name, Color, kind, finish) \
    EACH_SAMPLED(SAMPLE, name, Color, kind, finish) \
    EACH(WRITE, write_only, name, Color, kind, prepare) \
    EACH(WRITE, read_write, name, Color, kind, prepare)

#define FIRST(color) (color).x
ALL(EACH_COLOR_IMAGE, EACH_SAMPLED_COLOR_IMAGE, f, float4, f, , )
ALL(EACH_COLOR_IMAGE, EACH_SAMPLED_COLOR_IMAGE, i, int4, i, , )
ALL(EACH_COLOR_IMAGE, EACH_SAMPLED_COLOR_IMAGE, ui, uint4, ui, , )
ALL(EACH_COLOR_IMAGE, EACH_SAMPLED_COLOR_IMAGE, h, half4, f, convert_half4, convert_float4)
ALL(EACH_COLOR_IMAGE, EACH_SAMPLED_COLOR_IMAGE, _int, int4, _int, , )
ALL(EACH_DEPTH_IMAGE, EACH_DEPTH_IMAGE, f, float, f, FIRST, (float4))

// A multisample image is stored as an array, with a slice for each sample of each layer.
#define READ_SAMPLE(Type, dimensions, n, layered, access, name, Color, kind, finish) \
    OVERLOAD Color read_image##name(access Type image, int##n at, int sample) { \
        int3 pixel = place(at, layered); \
        pixel.z = pixel.z * IMAGE(image)->samples + sample; \
        TRY_DESCRIPTOR(hardware_load(IMAGE(image), pixel, 2, true, true), 2, kind, finish) \
        return finish(__image_read##kind(IMAGE(image), CLK_ADDRESS_NONE, to_edge(IMAGE(image), pixel))); \
    }

#define ALL_SAMPLES(EACH, ...) EACH(READ_SAMPLE, read_only, __VA_ARGS__) EACH(READ_SAMPLE, read_write, __VA_ARGS__)
ALL_SAMPLES(EACH_MSAA_COLOR_IMAGE, f, float4, f, )
ALL_SAMPLES(EACH_MSAA_COLOR_IMAGE, i, int4, i, )
ALL_SAMPLES(EACH_MSAA_COLOR_IMAGE, ui, uint4, ui, )
ALL_SAMPLES(EACH_MSAA_COLOR_IMAGE, h, half4, f, convert_half4)
ALL_SAMPLES(EACH_MSAA_COLOR_IMAGE, _int, int4, _int, )
ALL_SAMPLES(EACH_MSAA_DEPTH_IMAGE, f, float, f, FIRST)
