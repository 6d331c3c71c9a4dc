// types: float
// What stands in for half_hardware.cl on processors that cannot convert halves.
#include "floating.h"

float __soft_half_to_float(ushort bits) {
    uint rest = bits & 0x7fff;
    float normal = as_float((rest << 13) + (rest < 0x7c00 ? 112 << 23 : 224 << 23));
    return flip_sign(rest < 0x400 ? (int)rest * 0x1p-24f : normal, (uint)bits << 16);
}

ushort __soft_float_to_half(float x) {
    uint bits = as_uint(magnitude(x));
    uint normal = (bits - (112 << 23) + 0xfff + (bits >> 13 & 1)) >> 13;
    uint denormal = as_uint(magnitude(x) + 0.5f) - as_uint(0.5f);
    uint rest = x != x                      ? 0x7e00
                : magnitude(x) >= 0x1p16f  ? 0x7c00
                : magnitude(x) >= 0x1p-14f ? normal
                                           : denormal;
    return (as_uint(x) >> 16 & 0x8000) | rest;
}
