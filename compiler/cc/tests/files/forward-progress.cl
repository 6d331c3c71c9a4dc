// RUN(LOCK): --target avx2 --stop-after forward-progress
// RUN(LOCK): --target gfx1030 --stop-after forward-progress
// RUN(GROWS): --target avx2 --stop-after forward-progress
// RUN(RELOADS): --target avx2 --stop-after forward-progress
// RUN(SWAP): --target avx2 --stop-after forward-progress
// RUN(STORE): --target avx2 --stop-after forward-progress
// RUN(TURN): --target avx2 --stop-after forward-progress
// RUN(AROUND): --target avx2 --stop-after forward-progress
// RUN(QUEUE): --target avx2 --stop-after forward-progress
// RUN(SEARCH): --target avx2 --stop-after forward-progress

kernel void k(volatile global uint *word, global uint *data, uint n, global uint *count) {
#if defined(LOCK)
    // LOCK: forward-progress: lanes yield in 1 of its loops
    while (atomic_xchg(word, 1)) {}
    data[0]++;
    *word = 0;
#elif defined(GROWS)
    // The loop puts off its own end.
    // GROWS: forward-progress: lanes yield in 1 of its loops
    for (uint i = 0; i < *count; i++)
        if (sin(as_float(i)) != data[get_global_id(0)] && !*word) ++*count;
#elif defined(TURN)
    // It ends only when another work-item stores.
    // TURN: forward-progress: lanes yield in 1 of its loops
    do *word = get_global_id(0);
    while (*word == (uint)get_global_id(0));
#elif defined(AROUND)
    // The wait is left from within a retry.
    // AROUND: forward-progress: lanes yield in 1 of its loops
    for (uint id = get_global_id(0);; data[id]++)
        do {
            if (word[1]) return;
            *word = id;
        } while (*word != id);
#elif defined(RELOADS)
    // The rest end by themselves, and keep their shape.
    // RELOADS-NOT: {{may-wait|lanes yield}}
    for (uint i = 0; i < *count; i++)
        if (sin(as_float(i)) == data[get_global_id(0)] && atomic_inc(word) == 0) data[0] = i;
#elif defined(SWAP)
    // SWAP-NOT: {{may-wait|lanes yield}}
    for (uint i = 0; i < n; i++) {
        uint seen;
        do seen = *word;
        while (atomic_cmpxchg(word, seen, as_uint(as_float(seen) + data[i])) != seen);
    }
#elif defined(STORE)
    // STORE-NOT: {{may-wait|lanes yield}}
    for (uint i = 0; i < n; i++) {
        uint bin = data[i], tagged;
        do word[bin] = tagged = get_local_id(0) << 27 | (word[bin] + 1 & 0xffffff);
        while (word[bin] != tagged);
    }
#elif defined(QUEUE)
    // QUEUE-NOT: {{may-wait|lanes yield}}
    for (uint i; (i = atomic_inc(word)) < n;) data[i]++;
#else
    // SEARCH-NOT: {{may-wait|lanes yield}}
    for (uint i = 0; i < n && !*word; i++)
        if (sin(as_float(i)) == data[get_global_id(0)]) *word = 1;
#endif
}
