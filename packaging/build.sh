#!/bin/sh
# Usage: build.sh LIBRARY COMPILER CARGO...
# Runs Cargo, and puts what it made where Meson expects it.
set -eu
library=$1 compiler=$2
shift 2
"$@"
cp -pf "$CARGO_TARGET_DIR/release/libTrefoilOpenCL.so" "$library"
cp -pf "$CARGO_TARGET_DIR/release/trefoil-cc" "$compiler"
