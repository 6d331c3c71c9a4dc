#!/bin/bash
# Checks the AMD driver on this machine's first card, and prints a report. `./x check-card` runs it.
set -uo pipefail

release=$1
logs=$release/../card-logs
mkdir -p "$logs"
cd "$(dirname "$0")/.." || exit
export TREFOIL_DRIVERS=radeonsi
failed=0

# Takes a name and a command, whose output goes to a log.
check() {
    local log=$logs/$1.log start=$SECONDS verdict=passed
    printf '%-16s' "$1:"
    if ! timeout 3600 "${@:2}" &>"$log"; then
        verdict=FAILED
        failed=1
    fi
    echo "$verdict in $((SECONDS - start)) s"
    grep -E '^piglit:|FAILED$|, expected |^[<>] ' "$log" | tail -n 20 | sed 's/^/    /'
}

echo "Trefoil $(git describe --always --dirty), $(uname -srm)"
card=$(TREFOIL_DEBUG=devices clinfo --raw -d 0:0)
if [[ $card != *CL_DEVICE_NAME* ]]; then
    echo "There is no AMD card that the driver can use. docs/amd.md says what it needs."
    exit 1
fi
grep -E 'CL_DEVICE_(NAME|PCIE_ID_AMD|PCI_BUS_INFO_KHR|MAX_COMPUTE_UNITS|GLOBAL_MEM_SIZE) ' <<<"$card" |
    sed 's/^[^ ]* *//'
"$release/trefoil-cc" --print-rocm

# shellcheck disable=SC2016 # The inner shell expands these.
check random bash -c 'diff <(TREFOIL_DRIVERS=cpu "$0" 1 50) <("$0" 1 50)' "$release/trefoil-random"
check api cargo test --release --workspace --test api
awk -f tests/count.awk "$logs/api.log" | sed 's/^/    /'
check piglit tests/run_piglit.py --verbose --expectations tests/expectations/piglit-radeonsi.toml

echo "The logs are in $(realpath "$logs")."
exit "$failed"
