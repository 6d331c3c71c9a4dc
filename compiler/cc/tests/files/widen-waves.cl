// RUN(FIRES): --target gfx1100 --emit asm
// RUN(NEVER): --target gfx1100 --emit asm

#define SUM(result) \
    local float part[256]; \
    uint me = get_local_id(0); \
    part[me] = o[(int)get_global_id(0)]; \
    for (uint step = n; barrier(CLK_LOCAL_MEM_FENCE), step > 0; step /= 2) \
        if (me < step) \
            part[me] += part[me + step]; \
    o[me] = result

#ifdef FIRES
// FIRES-COUNT-2: .amdhsa_wavefront_size32 0
// FIRES: k: widen-waves: its waves have 64 lanes
kernel void k(global float *o, uint n) { SUM(part[0]); }
#else
// NEVER-NOT: .amdhsa_wavefront_size32 0
kernel void shuffles(global float *o, uint n) { SUM(sub_group_shuffle(part[me], n)); }
kernel void counts_lanes(global float *o, uint n) { SUM(part[get_sub_group_local_id()]); }
__attribute__((reqd_work_group_size(96, 1, 1))) kernel void uneven(global float *o, uint n) { SUM(part[0]); }
kernel void streams(global float *o) { o[get_global_id(0)] *= 2; }
#endif
