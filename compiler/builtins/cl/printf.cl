// What lowered printf calls use. compiler/client/src/printf.rs describes the records.
#include "atomic.h"
#include "primitives.h"

// Claims a record and returns the place of its first item, or null if the buffer is full.
global uint *__printf_reserve(uint size) {
    global struct printf_header *header = (global void *)__trefoil_launch()->printf_buffer;
    uint capacity = header->capacity;
    // Looking first keeps the count from wrapping around.
    if (__scoped_atomic_load_n(&header->used, RELAXED) >= capacity)
        return 0;
    ulong start = atomic_add(&header->used, size);
    if (start + sizeof(uint) > capacity)
        return 0;
    global uint *record = (global uint *)(header + 1) + start / sizeof(uint);
    bool fits = start + size <= capacity;
    *record = fits ? size : 0;
    return fits ? record + 1 : 0;
}

uint __printf_string_length(constant char *text) {
    uint length = 0;
    while (text && text[length])
        length++;
    return length;
}

void __printf_copy(global char *to, constant char *text, uint length) {
#pragma nounroll
    for (uint i = 0; i < length; i++)
        to[i] = text[i];
}
