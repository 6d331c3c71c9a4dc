#!/bin/bash
# Usage: deb.sh BUILD_FOLDER [MESON_OPTION...]
# Builds a Debian package in the folder, and prints its path.
set -euo pipefail
umask 022

source=$(dirname "$(dirname "$(realpath "$0")")")
build=$(realpath -m "$1")
shift
name=trefoil-opencl-icd
root=$build/debian/$name

[[ ! -f $build/build.ninja ]] || set -- --reconfigure "$@"
meson setup "$build" "$source" --prefix=/usr --sysconfdir=/etc \
    --libdir="lib/$(dpkg-architecture -qDEB_HOST_MULTIARCH)" "$@" >&2
rm -rf "$build/debian"
meson install -C "$build" --quiet --destdir "$root" >&2
cd "$build"

binaries=("$root"/usr/bin/* "$root"/usr/lib/*/*.so.1)
strip "${binaries[@]}"
chmod a-x "$root"/usr/lib/*/*.so.1
# Debian has LLVM's libraries on the standard path.
chrpath --delete "$root/usr/bin/trefoil-cc" >&2
gzip -9n "$root"/usr/share/man/man?/*
mv "$root/usr/share/doc/trefoil" "$root/usr/share/doc/$name"
cat "$source/LICENSE" "$source/packaging/THIRD-PARTY" >"$root/usr/share/doc/$name/copyright"

mkdir "$root/DEBIAN"
printf 'Source: trefoil\n\nPackage: %s\nArchitecture: any\n' "$name" >debian/control
libraries=$(dpkg-shlibdeps -O "${binaries[@]}")
version=$("$root/usr/bin/trefoil-cc" --version | cut -d ' ' -f 2)
(cd "$root" && find etc -type f -printf '/%p\n') >"$root/DEBIAN/conffiles"
echo "activate-noawait ldconfig" >"$root/DEBIAN/triggers"
cat >"$root/DEBIAN/control" <<END
Package: $name
Version: $version
Architecture: $(dpkg --print-architecture)
Maintainer: The Trefoil authors <root@localhost>
Installed-Size: $(du -sk "$root/usr" | cut -f 1)
Depends: ${libraries#shlibs:Depends=}, ocl-icd-libopencl1 | libopencl1
Provides: opencl-icd
Section: libs
Priority: optional
Description: OpenCL platform for CPUs and for AMD and NVIDIA GPUs
 Trefoil is an installable client driver shaped like Mesa's Gallium.
 It installs beside other OpenCL platforms.
END
package=$build/${name}_${version}_$(dpkg --print-architecture).deb
dpkg-deb --root-owner-group --build "$root" "$package" >&2
echo "$package"
