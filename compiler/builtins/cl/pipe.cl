// Pipes, under the names that Clang calls. A pipe is a ring. What one kernel
// writes need not be seen before it ends, so reserving is all that takes an atomic.
#include "atomic.h"
#include "primitives.h"

typedef global struct pipe_header *Pipe;

DECLARE_HANDLE(read_only pipe int)
// Both kinds of pipe would get the same mangled name.
CONST constant void *write_handle(write_only pipe int) __asm__("_Z16__trefoil_handle11ocl_pipe_wo");
DECLARE_HANDLE(reserve_id_t)
DECLARE_FROM_HANDLE(reserve_id_t)

#define HEADER(handle) ((Pipe)((constant struct buffer_argument *)(handle))->address)
#define PIPE_read(p) HEADER(__trefoil_handle(p))
#define PIPE_write(p) HEADER(write_handle(p))

// A reservation is the count of packets before it; this one is CLK_NULL_RESERVE_ID.
#define FAILED ULONG_MAX

HELPER ulong bits_of(reserve_id_t id) { return (ulong)__trefoil_handle(id); }
HELPER reserve_id_t id_of(ulong bits) { return __trefoil_from_handle((constant void *)bits, 0); }
HELPER ulong load(global ulong *counter) { return __scoped_atomic_load_n(counter, RELAXED); }

HELPER ulong advance(global ulong *counter, uint count, ulong end) {
    ulong start = load(counter);
    while (start + count <= end)
        if (__scoped_atomic_compare_exchange_n(counter, &start, start + count, false,
                                               __ATOMIC_RELAXED, RELAXED))
            return start;
    return FAILED;
}

HELPER ulong reserve_read(Pipe p, uint count) { return advance(&p->read, count, load(&p->written)); }

HELPER ulong reserve_write(Pipe p, uint count) {
    return advance(&p->written, count, load(&p->read) + p->max_packets);
}

HELPER void copy(generic void *to, const generic void *from, uint size, uint alignment) {
    if (alignment % sizeof(uint) == 0)
        for (uint i = 0; i < size / sizeof(uint); i++)
            ((generic uint *)to)[i] = ((const generic uint *)from)[i];
    else
        for (uint i = 0; i < size; i++)
            ((generic char *)to)[i] = ((const generic char *)from)[i];
}

#define COPY_read(data, packet) copy(data, packet, size, alignment)
#define COPY_write(data, packet) copy(packet, data, size, alignment)

// The first work-item of a group reserves for all.
#define GROUP(verb, Type, group, rank) \
    reserve_id_t __##group##_reserve_##verb##_pipe(Type p, uint count, uint size, uint alignment) { \
        return id_of(group##_broadcast(rank == 0 ? reserve_##verb(PIPE_##verb(p), count) : 0, 0)); \
    } \
    void __##group##_commit_##verb##_pipe(Type p, reserve_id_t id, uint size, uint alignment) {}

#define FUNCTIONS(verb, Type, suffix) \
    reserve_id_t __reserve_##verb##_pipe(Type p, uint count, uint size, uint alignment) { \
        return id_of(reserve_##verb(PIPE_##verb(p), count)); \
    } \
    void __commit_##verb##_pipe(Type p, reserve_id_t id, uint size, uint alignment) {} \
    int __##verb##_pipe_4(Type p, reserve_id_t id, uint index, generic void *data, uint size, \
                          uint alignment) { \
        Pipe header = PIPE_##verb(p); \
        if (bits_of(id) == FAILED || size > header->packet_size) \
            return -1; \
        ulong slot = (bits_of(id) + index) % header->max_packets; \
        COPY_##verb(data, (global char *)(header + 1) + slot * header->packet_size); \
        return 0; \
    } \
    int __##verb##_pipe_2(Type p, generic void *data, uint size, uint alignment) { \
        reserve_id_t id = __reserve_##verb##_pipe(p, 1, size, alignment); \
        return __##verb##_pipe_4(p, id, 0, data, size, alignment); \
    } \
    GROUP(verb, Type, work_group, get_local_linear_id()) \
    GROUP(verb, Type, sub_group, get_sub_group_local_id()) \
    uint __get_pipe_num_packets_##suffix(Type p, uint size, uint alignment) { \
        return load(&PIPE_##verb(p)->written) - load(&PIPE_##verb(p)->read); \
    } \
    uint __get_pipe_max_packets_##suffix(Type p, uint size, uint alignment) { \
        return PIPE_##verb(p)->max_packets; \
    }
FUNCTIONS(read, read_only pipe int, ro)
FUNCTIONS(write, write_only pipe int, wo)

OVERLOAD bool is_valid_reserve_id(reserve_id_t id) { return bits_of(id) != FAILED; }
reserve_id_t __null_reserve_id(void) { return id_of(FAILED); }
