// A block of over a thousand instructions is cut.
// RUN(CHECK): --target gfx1030 --stop-after bound-scheduling
// CHECK: call void @llvm.amdgcn.sched.barrier(i32 0)
#define FOUR(step) step step step step

kernel void k(global uint *o) {
    uint x = *o;
    FOUR(FOUR(FOUR(FOUR(x = x * 33 ^ x >> 7; x += x * x;))))
    *o = x;
}
