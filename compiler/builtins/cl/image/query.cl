// Image queries.
#include "image.h"

#define DIM_0(Type)
#define DIM_1(Type)
#define DIM_2(Type) \
    OVERLOAD int get_image_height(Type image) { return IMAGE(image)->height; } \
    OVERLOAD int2 get_image_dim(Type image) { return extent(IMAGE(image)).xy; }
#define DIM_3(Type) \
    OVERLOAD int get_image_height(Type image) { return IMAGE(image)->height; } \
    OVERLOAD int get_image_depth(Type image) { return IMAGE(image)->depth; } \
    OVERLOAD int4 get_image_dim(Type image) { return (int4)(extent(IMAGE(image)), 0); }

#define LAYERS_false(Type, count)
#define LAYERS_true(Type, count) \
    OVERLOAD size_t get_image_array_size(Type image) { return count; }

#define COMMON(Type, dimensions, access) \
    OVERLOAD int get_image_width(access Type image) { return IMAGE(image)->width; } \
    OVERLOAD int get_image_channel_order(access Type image) { \
        return IMAGE(image)->channel_order; \
    } \
    OVERLOAD int get_image_channel_data_type(access Type image) { \
        return IMAGE(image)->channel_type; \
    } \
    DIM_##dimensions(access Type)

#define QUERIES(Type, dimensions, n, layered, access) \
    COMMON(Type, dimensions, access) LAYERS_##layered(access Type, IMAGE(image)->depth)
EACH_IMAGE(QUERIES, read_only)
EACH_IMAGE(QUERIES, write_only)
EACH_IMAGE(QUERIES, read_write)

#define MSAA_QUERIES(Type, dimensions, n, layered, access) \
    COMMON(Type, dimensions, access) \
    LAYERS_##layered(access Type, IMAGE(image)->depth / IMAGE(image)->samples) \
    OVERLOAD int get_image_num_samples(access Type image) { return IMAGE(image)->samples; }
EACH_MSAA_IMAGE(MSAA_QUERIES, read_only)
EACH_MSAA_IMAGE(MSAA_QUERIES, write_only)
EACH_MSAA_IMAGE(MSAA_QUERIES, read_write)
