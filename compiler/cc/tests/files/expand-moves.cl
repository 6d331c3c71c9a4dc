// LLVM would drop the move. Its direction comes from two generic addresses.
// RUN(BYTES): --target sm_90 --disable add-variants -cl-std=CL2.0 --emit asm
// RUN(WORDS): --target sm_90 --disable add-variants -cl-std=CL2.0 --stop-after expand-moves

#ifdef BYTES
// BYTES: ld.shared.b8
// BYTES: st.b8
typedef struct { char e[300]; } block;
#else
// WORDS: %[[TO:.*]] = select
// WORDS: %[[FROM:.*]] = addrspacecast ptr addrspace(3)
// WORDS: icmp ugt ptr %[[TO]], %[[FROM]]
// WORDS-NOT: call void @llvm.memmove
typedef struct { int e[300]; } block;
#endif

kernel void k(global block *o, local block *l, int n) {
    block *to = n ? (block *)(l + n) : (block *)o, copy = l[3];
    *to = copy;
}
