// Device-side enqueue, under the names that Clang calls. A kernel only writes down its
// commands. The host runs them once the kernel has ended, which meets every flag.
#include "atomic.h"
#include "primitives.h"

DECLARE_HANDLE(queue_t)
DECLARE_FROM_HANDLE(queue_t)
DECLARE_HANDLE(clk_event_t)
DECLARE_FROM_HANDLE(clk_event_t)

#define HEADER ((global struct enqueue_header *)__trefoil_kernarg()->enqueue_buffer)
#define MARKER UINT_MAX

HELPER queue_t queue_of(ulong bits) {
    return __trefoil_from_handle((constant void *)bits, (private queue_t *)0);
}

// An event's handle is its place in the table, counted from 1.
HELPER clk_event_t event_of(ulong number) {
    return __trefoil_from_handle((constant void *)number, (private clk_event_t *)0);
}
HELPER ulong number_of(clk_event_t event) { return (ulong)__trefoil_handle(event); }
HELPER global struct device_event *slot(ulong number) {
    return (global struct device_event *)HEADER->events + (number - 1);
}

queue_t __null_queue(void) { return queue_of(0); }
clk_event_t __null_event(void) { return event_of(0); }
OVERLOAD queue_t get_default_queue(void) { return queue_of(HEADER->default_queue); }

// Zero if all are in use.
HELPER ulong new_event(int references) {
    _Pragma("nounroll") for (uint tries = 0; tries < HEADER->event_count; tries++) {
        uint number = __scoped_atomic_fetch_add(&HEADER->next_event, 1, RELAXED) % HEADER->event_count + 1;
        int unused = 0;
        if (__scoped_atomic_compare_exchange_n(&slot(number)->references, &unused, references, false,
                                               __ATOMIC_RELAXED, RELAXED)) {
            slot(number)->status = CL_SUBMITTED;
            slot(number)->capture = 0;
            return number;
        }
    }
    return 0;
}

OVERLOAD clk_event_t create_user_event(void) { return event_of(new_event(1)); }
OVERLOAD bool is_valid_event(clk_event_t event) { return number_of(event) - 1 < HEADER->event_count; }

HELPER void add_references(clk_event_t event, int count) {
    if (is_valid_event(event))
        __scoped_atomic_fetch_add(&slot(number_of(event))->references, count, RELAXED);
}
OVERLOAD void retain_event(clk_event_t event) { add_references(event, 1); }
OVERLOAD void release_event(clk_event_t event) { add_references(event, -1); }

OVERLOAD void set_user_event_status(clk_event_t event, int status) {
    if (is_valid_event(event))
        slot(number_of(event))->status = status;
}

OVERLOAD void capture_event_profiling_info(clk_event_t event, clk_profiling_info name,
                                           global void *value) {
    if (!is_valid_event(event))
        return;
    global struct device_event *found = slot(number_of(event));
    if (found->status == CL_COMPLETE)
        vstore2(vload2(0, found->times), 0, (global ulong *)value);
    else
        found->capture = (ulong)value;
}

// A local size of zero leaves the choice to the host.
void __build_ndrange(private ndrange_t *range, const private size_t *size, const private size_t *group,
                     const private size_t *offset, uint dimensions) {
    range->workDimension = dimensions;
    for (uint i = 0; i < 3; i++) {
        range->globalWorkSize[i] = i < dimensions ? size[i] : 1;
        range->localWorkSize[i] = i < dimensions ? group[i] : 1;
        range->globalWorkOffset[i] = i < dimensions ? offset[i] : 0;
    }
}

#define NDRANGE(n, Sizes, ADDRESS, zero) \
    OVERLOAD ndrange_t ndrange_##n##D(Sizes offset, Sizes size, Sizes group) { \
        ndrange_t range; \
        __build_ndrange(&range, ADDRESS size, ADDRESS group, ADDRESS offset, n); \
        return range; \
    } \
    OVERLOAD ndrange_t ndrange_##n##D(Sizes size, Sizes group) { \
        size_t zeroes[3] = {0}; \
        return ndrange_##n##D(zero, size, group); \
    } \
    OVERLOAD ndrange_t ndrange_##n##D(Sizes size) { \
        size_t zeroes[3] = {0}; \
        return ndrange_##n##D(zero, size, zero); \
    }
NDRANGE(1, size_t, &, zeroes[0])
NDRANGE(2, const private size_t *, , zeroes)
NDRANGE(3, const private size_t *, , zeroes)

HELPER size_t group_size(const private ndrange_t *range) {
    return range->localWorkSize[0] * range->localWorkSize[1] * range->localWorkSize[2];
}

typedef const generic clk_event_t *WaitList;
typedef generic clk_event_t *EventPlace;

HELPER bool is_valid_range(const private ndrange_t *range) {
    bool is_uniform = true;
    for (uint i = 0; i < 3; i++)
        is_uniform &= range->globalWorkSize[i] % max(range->localWorkSize[i], 1ul) == 0;
    return range->workDimension - 1 < 3 && group_size(range) <= HEADER->max_group_size &&
           (is_uniform || !__trefoil_needs_uniform_groups());
}

HELPER int check(queue_t queue, const private ndrange_t *range, uint wait_count, WaitList wait_list,
                 uint local_count, const private size_t *local_sizes) {
    if (!__trefoil_handle(queue))
        return CLK_INVALID_QUEUE;
    if (!is_valid_range(range))
        return CLK_INVALID_NDRANGE;
    if ((wait_count == 0) != !wait_list)
        return CLK_INVALID_EVENT_WAIT_LIST;
    int fault = CLK_SUCCESS;
    _Pragma("nounroll") for (uint i = 0; i < wait_count; i++)
        fault = is_valid_event(wait_list[i]) ? fault : CLK_INVALID_EVENT_WAIT_LIST;
    ulong local_size = 0;
    for (uint i = 0; i < local_count; i++) {
        fault = local_sizes[i] == 0 ? CLK_INVALID_ARG_SIZE : fault;
        local_size = add_sat(local_size, (ulong)local_sizes[i]);
    }
    return local_size > HEADER->max_local_size ? CLK_OUT_OF_RESOURCES : fault;
}

HELPER int refusal(int cause) { return __trefoil_is_debugged() ? cause : CLK_ENQUEUE_FAILURE; }

// The compiler has replaced `kernel_index`, a pointer to a function, by that.
int __enqueue_block(queue_t queue, const private ndrange_t *range, uint wait_count, WaitList wait_list,
                    EventPlace event, generic void *kernel_index, const generic void *block,
                    uint block_size, uint local_count, const private size_t *local_sizes) {
    int fault = check(queue, range, wait_count, wait_list, local_count, local_sizes);
    if (fault != CLK_SUCCESS)
        return refusal(fault);

    // One reference is the caller's, and one the command's.
    ulong number = event ? new_event(2) : 0;
    if (event && !number)
        return refusal(CLK_EVENT_ALLOCATION_FAILURE);
    ulong size = sizeof(struct enqueue_record) + 8ul * (wait_count + local_count) + (block_size + 7 & -8);
    ulong start = __scoped_atomic_fetch_add(&HEADER->used, size, RELAXED);
    if (start + size > HEADER->capacity) {
        if (number)
            add_references(event_of(number), -2);
        return refusal(CLK_DEVICE_QUEUE_FULL);
    }

    global struct enqueue_record *record = (global void *)((global char *)(HEADER + 1) + start);
    __scoped_atomic_fetch_add(&HEADER->records, 1, RELAXED);
    record->kernel_index = (ulong)kernel_index;
    record->event = number;
    record->wait_count = wait_count;
    record->local_count = local_count;
    record->block_size = block_size;
    record->work_dim = range->workDimension;
    for (uint i = 0; i < 3; i++) {
        record->global_offset[i] = range->globalWorkOffset[i];
        record->global_size[i] = range->globalWorkSize[i];
        record->local_size[i] = range->localWorkSize[i];
    }
    global ulong *words = (global ulong *)(record + 1);
    _Pragma("nounroll") for (uint i = 0; i < wait_count; i++) {
        retain_event(wait_list[i]);
        *words++ = number_of(wait_list[i]);
    }
    for (uint i = 0; i < local_count; i++)
        *words++ = local_sizes[i];
    _Pragma("nounroll") for (uint i = 0; i < block_size; i++)
        ((global char *)words)[i] = ((const generic char *)block)[i];
    if (event)
        *event = event_of(number);
    return CLK_SUCCESS;
}

OVERLOAD int enqueue_marker(queue_t queue, uint wait_count, WaitList wait_list, EventPlace event) {
    if (wait_count == 0 || !wait_list)
        return refusal(CLK_INVALID_EVENT_WAIT_LIST);
    ndrange_t range = ndrange_1D(1);
    return __enqueue_block(queue, &range, wait_count, wait_list, event, (generic void *)MARKER, 0, 0, 0, 0);
}

// A block's literal starts with its size.
#define ENQUEUE(...) __enqueue_block(queue, range, __VA_ARGS__)
#define BLOCK kernel_index, block, *(generic uint *)block
#define RANGE_PARAMETERS queue_t queue, int flags, private ndrange_t *range
#define EVENT_PARAMETERS uint wait_count, WaitList wait_list, EventPlace event
#define BLOCK_PARAMETERS generic void *kernel_index, generic void *block
#define LOCAL_PARAMETERS uint local_count, private size_t *local_sizes

int __enqueue_kernel_basic(RANGE_PARAMETERS, BLOCK_PARAMETERS) { return ENQUEUE(0, 0, 0, BLOCK, 0, 0); }

int __enqueue_kernel_varargs(RANGE_PARAMETERS, BLOCK_PARAMETERS, LOCAL_PARAMETERS) {
    return ENQUEUE(0, 0, 0, BLOCK, local_count, local_sizes);
}

int __enqueue_kernel_basic_events(RANGE_PARAMETERS, EVENT_PARAMETERS, BLOCK_PARAMETERS) {
    return ENQUEUE(wait_count, wait_list, event, BLOCK, 0, 0);
}

int __enqueue_kernel_events_varargs(RANGE_PARAMETERS, EVENT_PARAMETERS, BLOCK_PARAMETERS,
                                    LOCAL_PARAMETERS) {
    return ENQUEUE(wait_count, wait_list, event, BLOCK, local_count, local_sizes);
}

uint __get_kernel_work_group_size_impl(BLOCK_PARAMETERS) { return HEADER->max_group_size; }

uint __get_kernel_preferred_work_group_size_multiple_impl(BLOCK_PARAMETERS) {
    return __trefoil_sub_group_size();
}

uint __get_kernel_max_sub_group_size_for_ndrange_impl(private ndrange_t *range, BLOCK_PARAMETERS) {
    return __trefoil_sub_group_size();
}

uint __get_kernel_sub_group_count_for_ndrange_impl(private ndrange_t *range, BLOCK_PARAMETERS) {
    return (max(group_size(range), 1ul) - 1) / __trefoil_sub_group_size() + 1;
}
