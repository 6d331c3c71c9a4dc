#!/bin/bash
# Checks the AMD driver on this machine's first card, and writes a report. `./x check-card` runs it.
#
# It starts with every path turned off that has a switch, and turns them on one by one. A path that
# fails stays off, so that the later steps still tell something.
set -uo pipefail

release=$(realpath "$1")
is_quick=false is_simulated=false peers=
[[ ! -v AMDGPU_SIM_CHIPS ]] || is_simulated=true
shift
while (($#)); do
    case $1 in
    --quick) is_quick=true ;;
    --peers) peers=$(realpath "${2:?--peers takes a folder of .icd files}") && shift ;;
    *) echo "Usage: ./x check-card [--quick] [--peers FOLDER]" >&2 && exit 2 ;;
    esac
    shift
done

report=$(dirname "$release")/card-report.txt
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$(dirname "$0")/.." || exit
export TREFOIL_DRIVERS=radeonsi TREFOIL_SVM_ON_HOST=1
switches=(nouserfence novramargs nooverlap nolists noblit nozerocopy notiling nosdma)
started=$(date '+%F %T') failed=0

# The report is on the disk at each moment, in case the machine hangs.
tell() {
    tee -a "$report"
    sync "$report"
}

commas() {
    local IFS=,
    echo "$*"
}

# Takes a name and a command. The report gets the end of a failure's output.
check() {
    local log=$scratch/$1.log start=$SECONDS status=0 verdict=passed
    printf '%-16s' "$1:" | tell
    TREFOIL_AMD_DEBUG=$(commas "${switches[@]}") timeout 3600 "${@:2}" &>"$log" || status=$?
    ((status == 0)) || verdict="FAILED with status $status" failed=1
    local counts=
    if grep -q '^test result' "$log"; then
        counts=": $(awk -f tests/count.awk "$log")"
    fi
    echo "$verdict in $((SECONDS - start)) s$counts" | tell
    grep -E '^piglit:|FAILED$|, expected |^[<>] ' "$log" | tail -n 20 | sed 's/^/    /' | tell
    ((status == 0)) || tail -n 200 "$log" | cut -c -300 | sed 's/^/    | /' >>"$report"
    return "$status"
}

api=(cargo test --quiet --release --workspace --test api -- --format pretty)

# Takes a name, and parts of the names of API tests.
tests() {
    check "$1" "${api[@]}" --test-threads 1 "${@:2}"
}

# Takes a switch to drop, one to set for this step only, and what `tests` takes.
turn_on() {
    local before=("${switches[@]}") others
    mapfile -t others < <(printf '%s\n' "${switches[@]}" | grep -vx "$1")
    switches=("${others[@]}" ${2:+"$2"})
    if tests "${@:3}"; then switches=("${others[@]}"); else switches=("${before[@]}"); fi
}

describe_machine() {
    echo "Trefoil $(git describe --always --dirty 2>/dev/null || echo outside git), $(uname -srm), $(getconf PAGESIZE)-byte pages"
    ! $is_simulated || echo "The card is simulated, so the times are the simulator's."
    grep -E '^trefoil:|CL_DRIVER_VERSION|CL_DEVICE_(NAME|PCIE_ID_AMD|GFXIP_M.*|MAX_COMPUTE_UNITS|GLOBAL_MEM_SIZE) ' <<<"$card" |
        sed 's/^\[[^ ]* *//'
    grep -sH . /sys/module/amdgpu/parameters/{lockup_timeout,noretry,vm_size} \
        /sys/class/drm/renderD*/device/{mem_info_vis_vram_total,current_link_speed,current_link_width}
    "$release/trefoil-cc" --print-rocm
    echo
}

# Clover is no peer, as it launches waves of the wrong size from GFX10 on.
compare_speed() {
    local launcher=() options=() rusticl=${release%/*}/rusticl
    if $is_simulated && [[ -z $peers && -d $rusticl ]]; then
        launcher=("$rusticl/run") peers=$rusticl/etc/OpenCL/vendors
    elif [[ -z $peers ]]; then
        peers=$scratch/peers
        mkdir "$peers"
        find /etc/OpenCL/vendors \( -name 'rusticl*.icd' -o -name 'amdocl*.icd' \) \
            -exec cp {} "$peers" \; 2>/dev/null
    fi
    if $is_simulated; then options=(--small); elif $is_quick; then options=(--scale 1); fi
    ! $is_quick || options+=(saxpy)
    RUSTICL_ENABLE=radeonsi check speed "${launcher[@]}" "$release/trefoil-bench" --gpu --peers "$peers" "${options[@]}" &&
        sed 's/^/    /' "$scratch/speed.log" | tell
}

finish() {
    {
        echo
        ((${#switches[@]} == 0)) || echo "Still turned off: TREFOIL_AMD_DEBUG=$(commas "${switches[@]}")"
        ((TREFOIL_SVM_ON_HOST == 0)) || echo "Still turned off: TREFOIL_SVM_ON_HOST=1"
        if ((failed)); then echo "Some steps FAILED."; else echo "All steps passed."; fi
    } | tell
    {
        echo
        echo "The kernel's messages about amdgpu, if they can be read:"
        { journalctl --quiet --dmesg --output cat --since "$started" | grep . || dmesg; } 2>/dev/null |
            grep -i amdgpu | tail -n 100
    } >>"$report"
    echo "Please send $report"
    exit "$failed"
}

: >"$report"
card=$(TREFOIL_DEBUG=devices clinfo --raw -d 0:0 2>&1)
describe_machine | tell
if [[ $card != *CL_DEVICE_NAME* ]]; then
    echo "There is no AMD card that the driver can use. docs/amd.md says what it needs." | tell
    failed=1 switches=() TREFOIL_SVM_ON_HOST=0
    finish
fi
cargo test --quiet --release --workspace --test api --no-run || exit

# Nothing else can work without these two.
tests transfers buffers::write_copy buffers::rectangles buffers::a_long_transfer || finish
tests launches launches:: || finish
count=50
! $is_quick || count=5
# shellcheck disable=SC2016 # The inner shell expands these.
check random bash -c 'diff <(TREFOIL_DRIVERS=cpu "$0" 1 "$1") <("$0" 1 "$1")' "$release/trefoil-random" "$count"
tests order transfers::
tests host-memory svm:: variables:: printf::a_large_grid
turn_on nouserfence "" user-fences queues:: events::profiling transfers::small
turn_on novramargs "" vram-arguments launches:: transfers::small
tests pointers usm::
TREFOIL_SVM_ON_HOST=0 tests vram-svm svm:: && TREFOIL_SVM_ON_HOST=0
turn_on nooverlap "" overlap transfers::
turn_on nolists "" command-lists command_buffers::
turn_on noblit forceblit blits buffers:: transfers::
turn_on nozerocopy "" zero-copy buffers::a_mapping transfers::host_pointers
tests images images::
turn_on notiling "" tiled-images images::
turn_on nosdma forcesdma sdma buffers:: transfers::
if ! $is_quick; then
    check api "${api[@]}"
    check piglit tests/run_piglit.py --verbose --expectations tests/expectations/piglit-radeonsi.toml
fi
compare_speed
finish
