#!/usr/bin/env bash
# Runs every static check, even after one has failed. `make lint` does the set-up.
# Usage: lint.sh BUILD JOBS     BUILD holds a compile_commands.json that covers the tests too.
set -uo pipefail
cd "$(dirname "$0")/.." || exit
build=$1 jobs=$2
tools=${CALVE_PEERS:-$HOME/.cache/calve/peers}/python/bin
failed=()

check() {
    echo "== $1"
    "${@:2}" || failed+=("$1")
}

c_files() {
    find . \( -path './build*' -o -path ./.git \) -prune -o -name "$1" -print0
}

formatting() {
    c_files '*.[ch]' | xargs -0 clang-format --dry-run --Werror
}

tidy() {
    # The counts that sed drops are of warnings in system headers, which are not shown.
    c_files '*.c' | xargs -0 -n 4 -P "$jobs" clang-tidy -p "$build" --quiet 2>&1 |
        sed -E '/^[0-9]+ warnings? generated\.$/d'
}

check layers "$tools/python" scripts/check_layers.py
check clang-format formatting
check "ruff format" "$tools/ruff" format --check --quiet
check ruff "$tools/ruff" check --quiet
check mypy "$tools/mypy"
check clang-tidy tidy

if ((${#failed[@]})); then
    printf 'Failed: %s\n' "${failed[@]}" >&2
    exit 1
fi
