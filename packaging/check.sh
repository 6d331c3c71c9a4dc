#!/bin/bash
# Usage: check.sh ICD_FILE PROGRAM
# Checks an installed library, and has an ordinary user run clinfo and an OpenCL program on it.
set -euo pipefail

library=$(<"$1")
dynamic=$(readelf -d "$library")
[[ $dynamic == *"soname: [${library##*/}]"* && $dynamic != *LLVM* ]]
strangers=$(nm -D --defined-only "$library" | awk '$3 !~ /^(cl|__jit_debug_)/')
[[ -z $strangers ]]

home=$(mktemp -d)
trap 'rm -rf "$home"' EXIT
cp "$2" "$home/program"
chmod -R a+rwX "$home"
user=()
((EUID != 0)) || user=(setpriv --reuid nobody --regid nogroup --clear-groups)
cd "$home"
"${user[@]}" env -i PATH=/usr/bin HOME="$home" OCL_ICD_VENDORS="$1" \
    sh -ec 'clinfo | grep "Platform Version.*Trefoil"; ./program picture.png'
