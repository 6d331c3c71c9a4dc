#!/bin/bash
# Compares the results of random kernels between the CPU device's settings, simulated cards and peers.
# Usage: compare.sh BUILD_FOLDER FIRST_SEED COUNT [ICD_FOLDER...]
#
# Each hundred seeds go to the CPU device at width 1, which gives the expected results. They then go
# to the CPU device as it is, with whole programs and with AVX2, to one of the cards in turn, with and
# without every launch specialized, and to each peer.
set -euo pipefail

release=$1 first=$2 end=$(($2 + $3))
shift 3
chips=(gfx900 gfx1030 gfx1100 gfx803)
build_limit=10
export TREFOIL_CACHE_DISABLE=true

# Takes variables. The digests that a crash leaves out then count as differences.
digests() {
    env "$@" "$release/trefoil-random" --times "$first" "$count" || true
}

# Takes a name for the device, and its digests.
compare() {
    awk -v name="$1" -v first="$first" -v count="$count" -v limit="$build_limit" '
        NR == FNR { expected[$1] = $2; next }
        $2 == "skipped" { passed[$1]; skipped++; next }
        $2 "" == expected[$1] "" { passed[$1]; same++ }
        $3 > longest { longest = $3; slowest = $1 }
        $3 >= limit { slow = slow " " $1 }
        END {
            for (seed = first; seed < first + count; seed++)
                if (!(seed in passed)) others = others " " seed
            printf "%s: %d of %d from %d agree", name, same, count - skipped, first
            printf "%s; the longest build took %.2f s, for %d", others ? "; not" others : "", longest, slowest
            print slow ? "; over " limit " s:" slow : ""
            exit others || slow
        }' <(echo "$expected") <(echo "$2") || status=1
}

status=0
for (( ; first < end; first += 100)); do
    count=$((end - first < 100 ? end - first : 100))
    chip=${chips[first / 100 % ${#chips[@]}]}
    expected=$(digests TREFOIL_DRIVERS=cpu TREFOIL_CPU_WIDTH=1)
    compare "width 1" "$expected"
    compare cpu "$(digests TREFOIL_DRIVERS=cpu)"
    compare "cpu, whole" "$(digests TREFOIL_DRIVERS=cpu TREFOIL_CC_DISABLE=compile-for-launches)"
    compare avx2 "$(digests TREFOIL_DRIVERS=cpu TREFOIL_CPU_ISA=avx2)"
    card=(TREFOIL_DRIVERS=radeonsi AMDGPU_SIM_CHIPS="$chip" LD_PRELOAD="$release/libamdgpu_sim.so")
    compare "$chip" "$(digests "${card[@]}")"
    compare "$chip, specialized" "$(digests "${card[@]}" TREFOIL_GPU_COARSENING=2)"
    for peer in "$@"; do
        compare "$peer" "$(digests OCL_ICD_VENDORS="$peer")"
    done
done
exit "$status"
