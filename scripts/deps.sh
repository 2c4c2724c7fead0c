#!/usr/bin/env bash
# Installs the system packages that building and testing need.
# Usage: deps.sh [lint|bench|fuzz|coverage]     Each adds the tools of that make target.
set -euo pipefail
source "$(dirname "$0")/packages.sh"

packages=(build-essential cmake ninja-build pkg-config
    libbrotli-dev libdeflate-dev libedit-dev libjansson-dev liblz4-dev libroaring-dev libsnappy-dev libsqlite3-dev
    libxxhash-dev libyaml-dev libzstd-dev zlib1g-dev libcmocka-dev tzdata zsh
    libcurl4-openssl-dev libexpat1-dev libpq-dev libssl-dev)
case "${1:-}" in
"") ;;
lint) packages+=(ccache clang-format clang-tidy) ;;
bench) packages+=(time) ;;
fuzz) packages+=(clang libclang-rt-dev llvm) ;;
coverage) packages+=(gcovr) ;;
*) echo "usage: $0 [lint|bench|fuzz|coverage]" >&2 && exit 2 ;;
esac
install_packages "${packages[@]}"
