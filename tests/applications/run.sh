#!/bin/bash
# Runs hashcat and CLBlast on the first OpenCL device. Takes a scratch folder.
set -euo pipefail

here=$(dirname "$(realpath "$0")")
mkdir -p "$1"
cd "$1"

cc -O3 "$here/gemm.c" -o gemm -lclblast -lOpenCL -lm
./gemm

password=trefoil
printf '%s\n' clover "$password" shamrock >words

crack() {
    local found
    found=$(XDG_DATA_HOME=$PWD hashcat --quiet --potfile-disable --outfile-format 2 \
        --opencl-device-types 1,2 -m "$1" "$2" words </dev/null)
    echo "hashcat mode $1 finds: $found"
    [[ $found == "$password" ]]
}

digest() {
    printf %s "$password" | "$1" | cut -d ' ' -f 1
}

crack 0 "$(digest md5sum)"
crack 500 "$(openssl passwd -1 "$password")"
crack 1700 "$(digest sha512sum)"
