#!/bin/bash
# Trefoil's one developer script. `./x help` lists what it does.
set -euo pipefail

root=$(dirname "$(realpath "$0")")
target=$(cd "$root" && realpath -m "${CARGO_TARGET_DIR:-target}")
release=$target/${CARGO_BUILD_TARGET:+$CARGO_BUILD_TARGET/}release

# The newest first, as in compiler/llvm/config.
llvm_versions=(23 22)
oldest_rust=$(sed -n 's/^rust-version = "\(.*\)"$/\1/p' "$root/Cargo.toml")
build_packages=(g++ ocl-icd-opencl-dev libgbm-dev clinfo glslang-dev spirv-tools pkg-config)
# Producers of SPIR-V, beside our Clang. The first stands for what choose_translator gives.
spirv_packages=(llvm-spirv spirv-tools glslang-tools)
# EGL with llvmpipe, for the tests of sharing.
gl_packages=(libegl1 libegl-mesa0 libgl1-mesa-dri)
test_packages=(mesa-opencl-icd libdrm-dev gdb "${gl_packages[@]}" "${spirv_packages[@]}")

usage() {
    cat <<'END'
Usage: ./x COMMAND

  run                    build, list the devices and render a picture on each
  run PROGRAM [ARGS...]  run an OpenCL program with only Trefoil visible
  build                  build; OCL_ICD_VENDORS=target/release/vendors/ then finds Trefoil
  test [ARGS...]         run the tests, and count passes, failures and skips; ARGS go to cargo test
  piglit [REGEX...]      run piglit's OpenCL tests against tests/expectations; see --help
  sim CHIP PROGRAM [ARGS...]
                         run a program with Trefoil's AMD driver on a simulated card: gfx900, gfx1030,
                         gfx1100, another of docs/simulator.md, or several with commas
  sim CHIP --piglit [REGEX...]
                         run piglit there
  sim CHIP --cts FOLDER [SUITE...]
                         run the Khronos suite there, with a sample of the image formats and samplers
  sim --rusticl CHIP ... as sim, with Rusticl from Debian 13's backports, which is unpacked into target
  sim --mesa CHIP ...    as sim, with the Clover of Debian 12's Mesa
  sim --rocm CHIP ...    as sim, with maths from Debian's ROCm device libraries
  check-card [--quick]   test the AMD driver on this machine's card, and write a report to send
  cts FOLDER [SUITE...]  run the Khronos conformance suite that is built in FOLDER; see --help
  bench [ARGS...]        compare Trefoil's speed with that of other platforms
  bench --count CHIP     compare the instructions that Trefoil and Rusticl execute on a simulated card
  compare PROGRAM [ARGS...]
                         time any program's kernels and builds on Trefoil and its peers; see --help
  apps                   check that hashcat and CLBlast give the right results
  neighbours             use Trefoil, PoCL and OpenGL in one process, with Mesa's OpenCL loaded
  particles              run examples/particles in a window, or write its picture where there is no display
  frames PLATFORM        time a kernel that writes a 4K texture of OpenGL, on the platform of that name
  mpi                    run examples/mpi on four ranks, and check what they print
  leaks                  run the API tests under LeakSanitizer
  fuzz SUBJECT [ARGS...] fuzz a parser for 10 minutes; see --help
  random FIRST COUNT [ICD_FOLDER...]
                         compare random kernels on the CPU, the simulated cards and other platforms
  scaling [ARGS...]      show how build time and memory grow with a kernel's length; see --help
  ptx                    compile the test kernels for NVIDIA cards, and check them with ptxas
  aarch64 COMMAND...     run one of these commands on a cross build for aarch64, under qemu-user
  package [OPTION...]    build Debian's source and binary packages, and try them; OPTIONs go to meson setup
  source-package         make only the source package, in target/package
  check-distro NAME [FOLDER]
                         do run, test and piglit in a new chroot of that Debian, which FOLDER keeps
  check-rust             check that the oldest Rust accepts the code, for aarch64 too
  check-install          try a meson install into another prefix, in Mesa's place
  lint                   check formatting, and run clippy, shellcheck, ruff and mypy

Each command first installs the Debian packages that it lacks, and names them.
END
}

say() {
    echo "x: $*" >&2
}

apt_as_root() {
    local sudo=()
    ((EUID == 0)) || sudo=(sudo)
    "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq "$@" >&2
}

# One unreachable source must not stop us; a package that cannot be had will.
update_package_lists() {
    apt_as_root update || say "some package lists are out of date"
}

is_debian() {
    [[ -f /etc/debian_version ]]
}

is_installed() {
    [[ $(dpkg-query -W -f '${db:Status-Status} ' "$1" 2>/dev/null) =~ (^| )installed ]]
}

# The version that apt would install, if any.
candidate() {
    LC_ALL=C apt-cache policy "$1" | sed -n 's/^  Candidate: \([0-9].*\)/\1/p'
}

# Khronos's translator with its own Clang: the oldest pair that a command accepts.
choose_translator() {
    local version
    for version in $(seq 15 "${llvm_versions[0]}"); do
        if "$1" "llvm-spirv-$version" && "$1" "clang-$version"; then
            echo "llvm-spirv-$version clang-$version"
            return
        fi
    done
    return 1
}

is_offered() {
    [[ -n $(candidate "$1") ]]
}

# The newest version whose Clang a command accepts.
choose_llvm() {
    local version
    for version in "${llvm_versions[@]}"; do
        if "$1" "libclang-$version-dev"; then
            echo "$version"
            return
        fi
    done
    return 1
}

find_llvm() {
    if [[ -v LLVM_CONFIG ]]; then
        "$LLVM_CONFIG" --version | cut -d . -f 1
    elif ! is_debian; then
        echo "${llvm_versions[0]}"
    elif ! choose_llvm is_installed; then
        update_package_lists
        choose_llvm is_offered || { say "apt offers no LLVM of these versions: ${llvm_versions[*]}" && false; }
    fi
}

install_packages() {
    if ! is_debian; then
        "$root/tools/distro/name_packages.sh" "$@" >&2
        return
    fi
    local package missing=()
    for package in "$@"; do
        if [[ $package == llvm-spirv ]]; then
            choose_translator is_installed >/dev/null || missing+=("$package")
        else
            is_installed "$package" || missing+=("$package")
        fi
    done
    ((${#missing[@]})) || return 0
    update_package_lists
    if [[ " ${missing[*]} " == *" llvm-spirv "* ]]; then
        read -ra missing <<<"${missing[*]/#llvm-spirv/$(choose_translator is_offered)}"
    fi
    say "installing Debian packages: ${missing[*]}"
    apt_as_root install -y --no-install-recommends "${missing[@]}"
}

unpack_package() {
    local package=$1 folder=$2
    [[ -d $folder ]] && return
    say "unpacking the Debian package $package into $folder"
    apt-cache show "$package" &>/dev/null || update_package_lists
    rm -rf "$folder.part"
    mkdir -p "$folder.part"
    (cd "$folder.part" && apt-get -qq download "$package" >&2 && dpkg -x ./*.deb . && rm ./*.deb)
    mv "$folder.part" "$folder"
}

unpack_rusticl() {
    [[ -d $target/rusticl/usr/share/glvnd ]] && return
    if ! is_debian; then
        say "only apt can fetch the Mesa that some tests of the AMD driver need, so they will fail"
        return
    fi
    say "unpacking Rusticl into $target/rusticl"
    # Debian 13's key came with an update of Debian 12.
    update_package_lists
    [[ -f /usr/share/keyrings/debian-archive-trixie-automatic.gpg ]] ||
        apt_as_root install -y debian-archive-keyring
    "$root/tools/amdgpu_sim/unpack_rusticl.sh" "$target/rusticl"
}

is_recent_rust() {
    printf '%s\n' "$oldest_rust" "$1" | sort --version-sort --check=quiet
}

set_up_rust() {
    if ! command -v cargo >/dev/null && is_debian; then
        update_package_lists
        # Debian 12 and 13 have a later Rust for their browsers.
        if is_recent_rust "$(candidate cargo)"; then install_packages cargo; else install_packages cargo-web; fi
    fi
    local version
    version=$(cargo --version 2>/dev/null | cut -d ' ' -f 2) || true
    if ! is_recent_rust "$version"; then
        say "Trefoil needs Rust $oldest_rust or later, and this machine has ${version:-none}."
        say "install it with rustup, or on Debian 12 and 13 with: apt install cargo-web"
        exit 1
    fi
}

# Sets llvm to its version.
set_up() {
    set_up_rust
    llvm=$(find_llvm)
    [[ -v LLVM_CONFIG ]] || set -- "clang-$llvm" {llvm-,libclang-,libclang-cpp}"$llvm-dev" "$@"
    install_packages "$@" "${build_packages[@]}"
}

in_root() {
    (cd "$root" && "$@")
}

# Takes further Debian packages.
build() {
    set_up "$@"
    in_root cargo build --release --workspace
    ln -sf libTrefoilOpenCL.so "$release/libTrefoilOpenCL.so.1"
    mkdir -p "$release/vendors"
    echo "$release/libTrefoilOpenCL.so.1" >"$release/vendors/trefoil.icd"
}

show_only_trefoil() {
    export OCL_ICD_VENDORS=$release/vendors/
    unset OCL_ICD_FILENAMES
}

# Test runs stay out of the user's own program cache.
use_test_cache() {
    export XDG_CACHE_HOME=$target/cache
}

run_tests() {
    local log=$target/test.log status=0
    in_root cargo test --release --workspace --no-fail-fast "$@" 2>&1 | tee "$log" || status=$?
    awk -f "$root/tests/count.awk" "$log"
    return "$status"
}

simulate() {
    local driver=radeonsi packages=() launcher=()
    if [[ ${1:-} == --mesa ]]; then
        driver=clover
        packages+=(mesa-opencl-icd)
        shift
    elif [[ ${1:-} == --rusticl ]]; then
        driver=rusticl
        launcher=("$target/rusticl/run")
        unpack_rusticl
        shift
    elif [[ ${1:-} == --rocm ]]; then
        unpack_package rocm-device-libs "$target/rocm"
        export ROCM_PATH=$target/rocm/usr
        shift
    fi
    if (($# < 2)); then
        usage >&2
        exit 2
    fi
    local chips=$1
    shift
    if [[ $1 == --piglit ]]; then
        packages+=(piglit python3)
        use_test_cache
        local options=(--expectations "$root/tests/expectations/piglit-$driver.toml")
        [[ -f ${options[1]} ]] || options=()
        [[ $driver == radeonsi ]] || options+=(--foreign)
        set -- "$root/tests/run_piglit.py" "${options[@]}" "${launcher[@]/#/--launcher=}" "${@:2}"
    elif [[ $1 == --cts ]]; then
        packages+=(python3)
        use_test_cache
        set -- "$root/tests/run_cts.py" --sample --results "$target/cts-$driver-$chips" \
            "${launcher[@]/#/--launcher=}" "${@:2}"
    else
        set -- "${launcher[@]}" "$@"
    fi
    build "${packages[@]}"
    show_only_trefoil
    if [[ $driver == clover ]]; then
        # From GFX10 on Clover compiles for waves of 32, but launches them only if told to.
        export OCL_ICD_VENDORS=/etc/OpenCL/vendors/mesa.icd AMD_DEBUG=w32cs${AMD_DEBUG:+,$AMD_DEBUG}
    fi
    export TREFOIL_DRIVERS=${TREFOIL_DRIVERS:-radeonsi} AMDGPU_SIM_CHIPS=$chips
    LD_PRELOAD=$release/libamdgpu_sim.so${LD_PRELOAD:+:$LD_PRELOAD} exec "$@"
}

# No card is needed: NVIDIA's assembler checks what the driver would be given.
# It uses the variables of check_ptx.
assemble_ptx() {
    "$release/trefoil-cc" "$@" -w -cl-std=CL3.0 --target sm_90 -o "$scratch/out.ptx" 2>"$scratch/log" ||
        { cat "$scratch/log" >&2 && exit 1; }
    "$tools/nvidia/cuda_nvcc/bin/ptxas" -arch sm_90 "$scratch/out.ptx" -o /dev/null
}

check_ptx() {
    build python3-venv
    local tools=$target/python-cuda scratch=$target/ptx file
    if [[ ! -d $tools ]]; then
        say "installing NVIDIA's ptxas into $tools"
        /usr/bin/python3 -m venv "$tools.venv"
        "$tools.venv/bin/pip" install --quiet --target "$tools" 'nvidia-cuda-nvcc-cu12==12.*'
    fi
    mkdir -p "$scratch"
    # Plain code would hide a crash of the compiler.
    export TREFOIL_CC_FALLBACK=never
    for seed in {0..15}; do
        "$release/trefoil-random" --show "$seed" 1 >"$scratch/random$seed.cl"
    done
    local files=("$root"/tools/bench/kernels/*.cl "$root"/tests/nvidia/*.cl "$root"/tests/api/shaders/*.{wgsl,comp} "$scratch"/*.cl)
    for file in "${files[@]}"; do
        assemble_ptx "$file"
    done
    for file in "$root"/tests/nvidia/*.cl "$root"/tests/api/shaders/*.{cl,wgsl,comp}; do
        assemble_ptx "$file" --check-bounds
    done
    echo "ptxas accepts the PTX of ${#files[@]} programs"
}

apps() {
    build hashcat libclblast-dev openssl
    show_only_trefoil
    use_test_cache
    exec "$root/tests/applications/run.sh" "$target/applications"
}

neighbours() {
    build mesa-opencl-icd pocl-opencl-icd libegl-dev libegl-mesa0 libgl1-mesa-dri libgles-dev
    make_scratch
    cp /etc/OpenCL/vendors/{mesa,rusticl,pocl}.icd "$release/vendors/trefoil.icd" "$scratch"
    cc -Wall -Werror "$root/tests/applications/neighbours.c" -o "$scratch/neighbours" -lOpenCL -lEGL -lGLESv2
    # With an empty cache, each of them must run its compiler.
    XDG_CACHE_HOME=$scratch OCL_ICD_VENDORS=$scratch/ LIBGL_ALWAYS_SOFTWARE=true RUSTICL_ENABLE=llvmpipe \
        "$scratch/neighbours"
}

# Builds a program that shares with OpenGL, into the release folder.
build_with_gl() {
    build "${gl_packages[@]}" libegl-dev libgles-dev libopengl-dev libx11-dev
    cc -O2 -Wall -Werror "$root/$1" -o "$release/$(basename "$1" .c)" -lOpenCL -lEGL "${@:2}"
}

# Far from the checkout, and readable by any user.
make_scratch() {
    scratch=$(mktemp -d)
    trap 'rm -rf "$scratch"' EXIT
    chmod a+rx "$scratch"
}

# Sets source to its unpacked tree.
source_package() {
    set_up dpkg-dev git python3
    rm -rf "$target/package"
    source=$("$root/packaging/source.py" "$target/package" "$llvm")
    (cd "$target/package" && dpkg-source --build "$source" >&2)
}

# Debian's own Rust need not be installed, so the build's dependencies go unchecked.
package() {
    build meson ninja-build debhelper chrpath "${gl_packages[@]}" "${spirv_packages[@]}" gdb
    make_scratch
    local package icds
    source_package
    (cd "$source" && TREFOIL_MESON_OPTIONS="$*" dpkg-buildpackage --build=binary --no-sign --no-check-builddeps >&2)
    package=$(echo "$target"/package/trefoil-*icd_*.deb)
    dpkg -x "$package" "$scratch"
    icds=("$scratch"/etc/OpenCL/vendors/*.icd)
    echo "$scratch$(<"${icds[0]}")" >"$scratch/unpacked.icd"
    "$root/packaging/check.sh" "$scratch/unpacked.icd" "$release/fractal"
    echo "$package"
}

check_install() {
    build meson ninja-build
    make_scratch
    meson setup "$scratch/build" "$root" --prefix="$scratch/prefix" -Dinstall_as=mesa \
        -Dcargo_target_dir="$target"
    meson install -C "$scratch/build" --quiet
    rm -r "$scratch/build"
    grep /libMesaOpenCL.so.1 "$scratch/prefix/etc/OpenCL/vendors/mesa.icd"
    "$root/packaging/check.sh" "$scratch/prefix/etc/OpenCL/vendors/mesa.icd" "$release/fractal"
}

for_aarch64() {
    # Nothing can be installed from within.
    set_up g++-aarch64-linux-gnu qemu-user-static mmdebstrap piglit python3 "${test_packages[@]}"
    unpack_rusticl
    if [[ ! -d $(rustc --print target-libdir --target aarch64-unknown-linux-gnu) ]]; then
        say "Rust lacks its library for aarch64; try: rustup target add aarch64-unknown-linux-gnu"
        exit 1
    fi
    exec "$root/tools/distro/aarch64.sh" "$target/arm64" "$llvm" "$root/x" "$@"
}

check_rust() {
    set_up gcc-aarch64-linux-gnu libc6-dev-arm64-cross
    local rust=$target/rust-$oldest_rust arm=aarch64-unknown-linux-gnu
    if [[ ! -x $rust/bin/cargo ]]; then
        say "installing Rust $oldest_rust into $rust, with micromamba"
        micromamba create --quiet --yes --no-deps --prefix "$rust" --channel conda-forge \
            {rust,"rust-std-$(uname -m)-unknown-linux-gnu","rust-std-$arm"}="$oldest_rust"
    fi
    export PATH=$rust/bin:$PATH CARGO_TARGET_DIR=$rust/target
    cd "$root"
    cargo --version
    cargo check --locked --workspace --all-targets
    cargo check --locked --package trefoil-cc --no-default-features
    cargo check --locked --package trefoil-opencl --target "$arm"
}

leaks() {
    set_up
    build "libclang-rt-$llvm-dev" gdb "${gl_packages[@]}" "${spirv_packages[@]}"
    show_only_trefoil
    use_test_cache
    # GCC 12's LeakSanitizer crashes if a thread allocates while another starts. LLVM's can be
    # preloaded only as a part of AddressSanitizer.
    local runtime
    runtime=$("clang-$llvm" --print-file-name=libclang_rt.asan-x86_64.so)
    [[ -f $runtime ]] || { say "Clang lacks $runtime" && false; }
    # The skipped tests measure or cap memory, which its allocator upsets.
    # A context of OpenGL that outlives its display cannot be destroyed.
    CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_RUNNER="env LD_PRELOAD=$runtime" \
        in_root cargo test --release --workspace --test api -- \
        --test-threads 1 --skip _flat --skip out_of_memory --skip whatever_other_threads \
        --skip display_is_closed "$@"
}

lint() {
    set_up shellcheck python3-venv
    local tools=$target/python scripts
    if [[ ! -x $tools/bin/mypy ]]; then
        say "installing ruff and mypy into $tools"
        /usr/bin/python3 -m venv "$tools"
        "$tools/bin/pip" install --quiet 'ruff==0.14.*' 'mypy==1.18.*'
    fi
    cd "$root"
    cargo fmt --check
    cargo clippy --release --workspace --all-targets -- -D warnings
    mapfile -t scripts < <(git ls-files '*.sh')
    shellcheck x .ci/run debian/tests/example "${scripts[@]}"
    mapfile -t scripts < <(git ls-files '*.py')
    "$tools/bin/ruff" check "${scripts[@]}"
    "$tools/bin/ruff" format --check "${scripts[@]}"
    "$tools/bin/mypy" --strict "${scripts[@]}"
}

command=${1:-help}
shift || true
case $command in
run)
    build
    show_only_trefoil
    (($# == 0)) || exec "$@"
    clinfo --list
    exec "$release/fractal" "$target/fractal.png"
    ;;
build)
    build
    ;;
test)
    build "${test_packages[@]}"
    unpack_rusticl
    show_only_trefoil
    use_test_cache
    run_tests "$@"
    ;;
piglit)
    build piglit python3
    show_only_trefoil
    use_test_cache
    exec "$root/tests/run_piglit.py" "$@"
    ;;
sim)
    simulate "$@"
    ;;
check-card)
    build piglit python3
    show_only_trefoil
    use_test_cache
    exec "$root/tests/check_card.sh" "$release" "$@"
    ;;
cts)
    build python3
    show_only_trefoil
    use_test_cache
    exec "$root/tests/run_cts.py" "$@"
    ;;
bench)
    if [[ ${1:-} == --count ]]; then
        simulate --rusticl "${2:?name a chip}" "$release/trefoil-bench" --count \
            --peers "$target/rusticl/etc/OpenCL/vendors" "${@:3}"
    fi
    packages=("${spirv_packages[@]}")
    [[ " $* " != *" --programs "* ]] || packages+=(clpeak hashcat libclblast-dev)
    build "${packages[@]}"
    in_root cargo run --quiet --release --package trefoil-bench -- "$@"
    ;;
compare)
    build python3
    exec "$root/tools/compare/compare.py" --trefoil "$(printf %q "$release")" "$@"
    ;;
package)
    package "$@"
    ;;
source-package)
    source_package
    ;;
aarch64)
    for_aarch64 "$@"
    ;;
check-distro)
    install_packages mmdebstrap
    exec "$root/tools/distro/check.sh" "${1:?name a release of Debian, such as trixie}" "${@:2}"
    ;;
check-rust)
    check_rust
    ;;
check-install)
    check_install
    ;;
neighbours)
    neighbours
    ;;
ptx)
    check_ptx
    ;;
apps)
    apps
    ;;
particles)
    build_with_gl examples/particles/particles.c -lGLESv2 -lX11
    show_only_trefoil
    exec "$release/particles" "$target/particles.ppm"
    ;;
frames)
    build_with_gl tests/applications/gl_frames.c -lOpenGL -lGLX -lX11
    [[ ${1:-} != Trefoil ]] || show_only_trefoil
    exec "$release/gl_frames" "$@"
    ;;
mpi)
    build openmpi-bin libopenmpi-dev libhwloc-dev
    show_only_trefoil
    exec "$root/tests/applications/mpi.sh" "$release"
    ;;
leaks)
    leaks "$@"
    ;;
fuzz)
    build "${spirv_packages[@]}"
    show_only_trefoil
    exec "$release/trefoil-fuzz" "$@"
    ;;
random)
    build
    show_only_trefoil
    exec "$root/tools/random/compare.sh" "$release" "$@"
    ;;
scaling)
    build python3
    exec "$root/tests/scaling.py" "$release/trefoil-cc" "$@"
    ;;
lint)
    lint
    ;;
help | -h | --help)
    usage
    ;;
*)
    say "there is no command '$command'"
    usage >&2
    exit 2
    ;;
esac
