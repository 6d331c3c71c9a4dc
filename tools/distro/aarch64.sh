#!/bin/bash
# Usage: aarch64.sh FOLDER LLVM_VERSION COMMAND...
# Runs a command that builds for aarch64 and runs what it has built, on Debian for another processor.
#
# It gets namespaces of its own, in which Debian's arm64 libraries lie beside the machine's, and
# qemu-user runs aarch64's programs. That takes Linux 6.7. The libraries are unpacked into FOLDER.
set -euo pipefail

folder=$(realpath -m "$1") llvm=$2
shift 2
triple=aarch64-linux-gnu
packages=("libclang-cpp$llvm" ocl-icd-opencl-dev glslang-dev spirv-tools libgbm-dev libegl1
    libegl-mesa0 libgl1-mesa-dri piglit)

if [[ ! -d $folder ]]; then
    rm -rf "$folder.part"
    # shellcheck disable=SC2016 # apt expands them.
    apt-get indextargets --format 'deb $(REPO_URI) $(RELEASE) main' 'Origin: Debian' | sort -u |
        mmdebstrap --quiet --variant=extract --architectures=arm64 --include="${packages[*]}" '' "$folder.part" -
    (cd "$folder.part/usr/lib/$triple" && ln -s libLLVM.so.* libLLVM.so && ln -s libclang-cpp.so.* libclang-cpp.so)
    mkdir -p "$folder.part/lib"
    mv "$folder.part" "$folder"
fi

export CARGO_BUILD_TARGET=aarch64-unknown-linux-gnu CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=$triple-gcc
export LLVM_LIBDIR=/usr/lib/$triple PIGLIT_BUILD_DIR=/usr/lib/$triple/piglit
export TREFOIL_TEST_IS_UNDER_QEMU_USER=1
export PKG_CONFIG_ALLOW_CROSS=1 TARGET_PKG_CONFIG_LIBDIR=/usr/lib/$triple/pkgconfig

# shellcheck disable=SC2016 # The inner shell expands them.
exec unshare --map-root-user --mount bash -ec '
    mount -t binfmt_misc none /proc/sys/fs/binfmt_misc
    cat /usr/lib/binfmt.d/qemu-aarch64.conf >/proc/sys/fs/binfmt_misc/register
    mount -t overlay -o "lowerdir=/usr/lib:$0/usr/lib:$0/lib" none /usr/lib
    exec "$@"' "$folder" "$@"
