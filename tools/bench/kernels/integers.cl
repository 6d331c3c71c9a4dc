kernel void sha1(global uint *out, global const uint *in) {
    uint w[80];
    for (int i = 0; i < 16; i++)
        w[i] = in[get_global_id(0)] + i;
    for (int i = 16; i < 80; i++)
        w[i] = rotate(w[i - 3] ^ w[i - 8] ^ w[i - 14] ^ w[i - 16], 1u);
    uint a = 0x67452301, b = 0xefcdab89, c = 0x98badcfe, d = 0x10325476, e = 0xc3d2e1f0;
    for (int i = 0; i < 80; i++) {
        uint f = i < 20   ? bitselect(d, c, b) + 0x5a827999
                 : i < 40 ? (b ^ c ^ d) + 0x6ed9eba1
                 : i < 60 ? (b & c | b & d | c & d) + 0x8f1bbcdc
                          : (b ^ c ^ d) + 0xca62c1d6;
        uint next = rotate(a, 5u) + f + e + w[i];
        e = d, d = c, c = rotate(b, 30u), b = a, a = next;
    }
    out[get_global_id(0)] = a ^ b ^ c ^ d ^ e;
}

kernel void philox(global uint4 *out, uint seed) {
    uint4 c = (uint4)(get_global_id(0), 0, 1, 2);
    uint2 key = (uint2)(seed, 99);
    for (int round = 0; round < 10; round++) {
        c = (uint4)(mul_hi(0xcd9e8d57u, c.z) ^ c.y ^ key.x, 0xcd9e8d57u * c.z,
                    mul_hi(0xd2511f53u, c.x) ^ c.w ^ key.y, 0xd2511f53u * c.x);
        key += (uint2)(0x9e3779b9u, 0xbb67ae85u);
    }
    out[get_global_id(0)] = c;
}

kernel void collatz(global uint *out) {
    ulong n = get_global_id(0) + 1;
    uint steps = 0;
    for (; n != 1; steps++)
        n = n & 1 ? 3 * n + 1 : n / 2;
    out[get_global_id(0)] = steps;
}

kernel void crc32(global uint *out, global const uchar *in, global const uint *table) {
    uint crc = ~0u;
    for (int i = 0; i < 64; i++)
        crc = table[(crc ^ in[get_global_id(0) * 64 + i]) & 255] ^ crc >> 8;
    out[get_global_id(0)] = ~crc;
}

kernel void insertion_sort(global uint *out, global const uint *in) {
    uint keys[16];
    int n = get_global_size(0), me = get_global_id(0);
    for (int i = 0; i < 16; i++) {
        uint key = in[i * n + me];
        int j = i;
        for (; j > 0 && keys[j - 1] > key; j--)
            keys[j] = keys[j - 1];
        keys[j] = key;
    }
    for (int i = 0; i < 16; i++)
        out[i * n + me] = keys[i];
}
