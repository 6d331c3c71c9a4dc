// A large frame probes the stack.
// RUN(CHECK): --target avx2 --stop-after prepare-codegen
// CHECK: "probe-stack"="inline-asm"
kernel void k(global int *o) {
    *o = 1;
}
