// What lowered calls of printf and traps use. compiler/client/src/printf.rs describes the records.
#include "primitives.h"

#define DATA_SIZE sizeof(((struct hostcall_packet *)0)->data)

uint __hostcall(global struct hostcall_state *state, uint launch, uint message, uint control,
                PACKET_DATA);

// Sends a packet of a message, or the first of a new one if that is zero. Returns the message.
uint __hostcall_send(uint message, uint control, PACKET_DATA) {
    constant struct launch_header *launch = __trefoil_kernarg();
    return __hostcall((global void *)launch->hostcall_state, launch->id, message, control, a, b, c,
                      d, e, f);
}

// Strings are read by the work-item itself, a byte at a time, so they may be anywhere.
// A negative precision is none.
#define STRINGS(space) \
    uint __printf_length_##space(const space char *text, int precision) { \
        uint length = 0, most = precision < 0 ? INT_MAX : precision; \
        while (text && length < most && text[length]) \
            length++; \
        return length; \
    } \
    void __printf_send_##space(uint message, const space char *text, uint length) { \
        ulong a = 0, b = 0, c = 0, d = 0, e = 0, f = 0; \
        _Pragma("nounroll") for (uint start = 0; start < length; start += DATA_SIZE) { \
            _Pragma("nounroll") for (uint word = start; word < start + DATA_SIZE; word += 8) { \
                a = b, b = c, c = d, d = e, e = f, f = 0; \
                _Pragma("nounroll") for (uint at = word; at < word + 8 && at < length; at++) \
                    f |= (ulong)(uchar)text[at] << 8 * (at - word); \
            } \
            uint size = __builtin_elementwise_min((length - start + 3) & ~3, (uint)DATA_SIZE); \
            __hostcall_send(message, size, a, b, c, d, e, f); \
        } \
    }
EACH_SPACE(STRINGS)

// For a format that is chosen at run time: the precision with which it prints the argument
// `index` as a string, or -1 if it does not. `previous` is the argument before that one.
int __printf_string_precision(constant char *format, uint index, int previous) {
    bool is_conversion = false, has_precision = false;
    long precision = 0;
    uint argument = 0;
    for (char c; format && (c = *format); format++) {
        if (!is_conversion) {
            is_conversion = c == '%';
            has_precision = false;
            precision = 0;
        } else if (c == '.') {
            has_precision = true;
        } else if (c == '*') {
            argument++;
            precision = has_precision ? previous : 0;
        } else if (c >= '0' && c <= '9') {
            precision = precision * 10 + (has_precision ? c - '0' : 0);
            precision = __builtin_elementwise_min(precision, (long)INT_MAX);
        } else if (c == '%' || c >= 'A' && c != 'h' && c != 'l' && c != 't' && c != 'v' && c != 'z') {
            is_conversion = false;
            if (c != '%' && ++argument == index)
                return c != 's' ? -1 : has_precision && precision >= 0 ? precision : INT_MAX;
        }
    }
    return -1;
}
