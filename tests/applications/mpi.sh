#!/bin/bash
# Runs examples/mpi on four ranks from a cold, shared cache: on the CPU, then on two simulated cards.
# Usage: mpi.sh BUILD_FOLDER
set -euo pipefail

release=$1
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export TREFOIL_CACHE_DIR=$scratch
mpicc -O2 -Wall -Werror "$(dirname "$0")/../../examples/mpi/nearest.c" -lhwloc -lOpenCL -o "$scratch/nearest"

# Takes the ranks' variables. They talk through shared memory alone.
run() {
    mpirun -n 4 --allow-run-as-root --oversubscribe --bind-to hwthread:overload-allowed \
        --mca pml ob1 --mca btl self,vader --mca oob_tcp_if_include lo \
        env "$@" "$scratch/nearest" | tee "$scratch/output"
    expect 1 '^9592 primes'
}

expect() {
    [[ $(grep -c "$2" "$scratch/output") == "$1" ]] || { echo "expected $1 lines with '$2'" && exit 1; }
}

run TREFOIL_DRIVERS=cpu
expect 4 'compute units: 1$'
run TREFOIL_DRIVERS=radeonsi,cpu AMDGPU_SIM_CHIPS=gfx900,gfx1030 LD_PRELOAD="$release/libamdgpu_sim.so"
expect 2 gfx900
expect 2 gfx1030
