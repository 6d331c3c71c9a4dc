#!/bin/bash
# Usage: check.sh PACKAGE PROGRAM
# Unpacks the package far from the checkout, and has an ordinary user run an OpenCL program on it.
set -euo pipefail

root=$(mktemp -d)
trap 'rm -rf "$root"' EXIT
dpkg -x "$1" "$root"
cp "$2" "$root/program"
library=$root$(<"$root/etc/OpenCL/vendors/trefoil.icd")
echo "$library" >"$root/unpacked.icd"
chmod -R a+rX "$root"
install -d -m 777 "$root/home"

dynamic=$(readelf -d "$library")
[[ $dynamic == *'soname: [libTrefoilOpenCL.so.1]'* && $dynamic != *LLVM* ]]
strangers=$(nm -D --defined-only "$library" | awk '$3 !~ /^cl/')
[[ -z $strangers ]]

user=()
((EUID != 0)) || user=(setpriv --reuid nobody --regid nogroup --clear-groups)
cd "$root/home"
"${user[@]}" env -i PATH=/usr/bin HOME="$PWD" OCL_ICD_VENDORS="$root/unpacked.icd" \
    sh -ec 'clinfo --list; ../program picture.png'
