// RUN(FIRES): --target avx2 --grid 1/1 --stop-after remove-dead-code
// RUN(FIRES): --target avx512 --grid 1/1 --stop-after remove-dead-code
// RUN(NEVER): --target avx2 --grid 1/1 --stop-after remove-dead-code

// All of the matrix is loaded before the loop, and the loop's stores come last.
// FIRES: store <{{4|8}} x double>
// FIRES-NOT: {{load|llvm.fma}}
// FIRES: interleave-chains:
// The next row's loads must follow this one's store.
// NEVER-NOT: interleave-chains:
kernel void k(global const double *restrict matrix, global double *restrict in, global double *restrict out) {
#ifdef NEVER
    global double *to = in + get_global_offset(0);
#else
    global double *to = out;
#endif
    for (int vector = 0; vector < 1000; vector++)
        for (int row = 0; row < 20; row++) {
            double sum = 0;
            for (int i = 0; i < 20; i++) sum += matrix[20 * row + i] * in[20 * vector + i];
            to[20 * vector + row] = sum;
        }
}
