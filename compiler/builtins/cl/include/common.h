// What every source uses.
#pragma once

#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#pragma OPENCL EXTENSION cl_khr_int64_extended_atomics : enable
// Error analyses count on the roundings that are written. `mad` allows fusing.
#pragma OPENCL FP_CONTRACT OFF

#define OVERLOAD __attribute__((overloadable))
#define HELPER static inline __attribute__((overloadable, always_inline))
#define RARELY(condition) __builtin_expect(!!(condition), 0)

#define PASTE(a, b) a##b
#define JOIN(a, b) PASTE(a, b)
#define AS(type, value) __builtin_astype((value), type)

#define EACH_VECTOR_WIDTH(F, ...) \
    F(2, ##__VA_ARGS__) F(3, ##__VA_ARGS__) F(4, ##__VA_ARGS__) F(8, ##__VA_ARGS__) \
    F(16, ##__VA_ARGS__)
#define EACH_WIDTH(F, ...) F(, ##__VA_ARGS__) EACH_VECTOR_WIDTH(F, ##__VA_ARGS__)
#define EACH_SHARED_SPACE(F, ...) \
    F(global, ##__VA_ARGS__) F(local, ##__VA_ARGS__) F(generic, ##__VA_ARGS__)
#define EACH_WRITABLE_SPACE(F, ...) EACH_SHARED_SPACE(F, ##__VA_ARGS__) F(private, ##__VA_ARGS__)
#define EACH_SPACE(F, ...) EACH_WRITABLE_SPACE(F, ##__VA_ARGS__) F(constant, ##__VA_ARGS__)

#define IS_SIGNED(type) ((type)-1 < 0)
#define MAX_OF(type) ((type)(ULONG_MAX >> (64 - 8 * sizeof(type) + IS_SIGNED(type))))
#define MIN_OF(type) ((type)~MAX_OF(type))

// A source with a `types:` line is compiled once for each, with T, BITS and
// IS_FLOAT defined, and S and U as the signed and unsigned integers of T's size.
#define VECTOR(n) JOIN(T, n)
