#!/usr/bin/env bash
# Cross-compiles the unit tests for ARM64 and runs them under qemu-user. It needs Debian.
# Usage: arm64.sh BUILD JOBS
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/packages.sh
build=$1 jobs=$2
root=${CALVE_PEERS:-$HOME/.cache/calve/peers}/arm64
libraries=(libbrotli{-dev,1} libcmocka{-dev,0} libdeflate{-dev,0} libjansson{-dev,4} liblz4-{dev,1}
    libroaring{-dev,0} libsnappy{-dev,1v5} libsqlite3-{dev,0} libxxhash{-dev,0} libyaml-{dev,0-2} libzstd{-dev,1}
    zlib1g{-dev,} libcurl4-openssl-dev libexpat1-dev libpq-dev libssl-dev)

# The libraries are unpacked into a folder, so the machine's own packages and architectures stay as they are.
unpack_libraries() {
    local apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o "Dir::State::Lists=$root/lists"
        -o Dir::State::Status=/dev/null -o "Dir::Cache=$root/cache" -o "APT::Sandbox::User=$(id -un)")
    rm -rf "$root"
    mkdir -p "$root"/{lists/partial,cache}
    "${apt[@]}" update
    (cd "$root/cache" && "${apt[@]}" download "${libraries[@]}")
    for package in "$root"/cache/*.deb; do dpkg-deb --extract "$package" "$root"; done
    cp -a "$root"/lib/aarch64-linux-gnu/. "$root/usr/lib/aarch64-linux-gnu/"
    find "$root/usr/lib" -lname '/*' | while read -r link; do ln -sf "$root$(readlink "$link")" "$link"; done
    echo "${libraries[*]}" >"$root/unpacked"
}

install_packages gcc-aarch64-linux-gnu libc6-dev-arm64-cross libstdc++6-arm64-cross qemu-user
[[ -e $root/unpacked && $(<"$root/unpacked") == "${libraries[*]}" ]] || unpack_libraries

lib=$root/usr/lib/aarch64-linux-gnu
export PKG_CONFIG_LIBDIR=$lib/pkgconfig:$root/usr/share/pkgconfig PKG_CONFIG_SYSROOT_DIR=$root
cmake -S . -B "$build" -GNinja --log-level=WARNING -DCALVE_TESTS=ON -DCALVE_WERROR=ON \
    -DCMAKE_BUILD_TYPE=None -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 \
    -DCMAKE_C_COMPILER=aarch64-linux-gnu-gcc -DCMAKE_FIND_ROOT_PATH="$root" -DCMAKE_FIND_ROOT_PATH_MODE_LIBRARY=ONLY \
    -DCMAKE_C_FLAGS="-O1 -isystem $root/usr/include -isystem $root/usr/include/aarch64-linux-gnu" \
    -DCMAKE_EXE_LINKER_FLAGS="-Wl,-rpath-link,$lib" \
    -DCMAKE_CROSSCOMPILING_EMULATOR="qemu-aarch64;-L;/usr/aarch64-linux-gnu;-E;LD_LIBRARY_PATH=$lib"
programs=(tests/unit/test_*.c)
programs=("${programs[@]##*/}")
cmake --build "$build" --parallel "$jobs" --target "${programs[@]%.c}"
cd "$build" && ctest --parallel "$jobs" --output-on-failure --no-tests=error
