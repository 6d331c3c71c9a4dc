#!/bin/bash
# Compares the results of random kernels on the CPU device with those on simulated cards and peers.
# Usage: compare.sh BUILD_FOLDER FIRST_SEED COUNT [ICD_FOLDER...]
#
# Each hundred seeds go to the CPU device, to each peer, and to one of the cards in turn.
set -euo pipefail

release=$1 first=$2 end=$(($2 + $3))
shift 3
chips=(gfx900 gfx1030 gfx1100)
export TREFOIL_CACHE_DISABLE=true

# Takes variables. The digests that a crash leaves out then count as differences.
digests() {
    env "$@" "$release/trefoil-random" "$first" "$count" || true
}

# Takes a name for the device, then variables.
compare() {
    local same
    same=$(grep -Fx -f <(digests "${@:2}") <<<"$expected" || true)
    local others
    others=$(seq "$first" $((first + count - 1)) | grep -Fvx -f <(cut -d' ' -f1 <<<"$same") | xargs || true)
    echo "$1: $(grep -c . <<<"$same") of $count from $first agree${others:+; not $others}"
    [[ -z $others ]] || status=1
}

status=0
for (( ; first < end; first += 100)); do
    count=$((end - first < 100 ? end - first : 100))
    chip=${chips[first / 100 % ${#chips[@]}]}
    expected=$(digests TREFOIL_DRIVERS=cpu)
    compare "$chip" TREFOIL_DRIVERS=radeonsi AMDGPU_SIM_CHIPS="$chip" LD_PRELOAD="$release/libamdgpu_sim.so"
    for peer in "$@"; do
        compare "$peer" OCL_ICD_VENDORS="$peer"
    done
done
exit "$status"
