# shellcheck shell=bash
# Sourced by the set-up scripts: the one place that installs system packages.

is_debian() {
    command -v dpkg-query >/dev/null && command -v apt-get >/dev/null
}

# install_packages PACKAGE...: installs those that are missing, after saying which.
install_packages() {
    local package missing=() as_root=()
    if ! is_debian; then
        echo "This is not Debian or Ubuntu. Calve needs your system's equivalents of: $*" >&2
        return
    fi
    for package in "$@"; do
        [[ $(dpkg-query -W -f '${Status}\n' "$package" 2>/dev/null) == *"ok installed"* ]] ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    ((EUID == 0)) || as_root=(sudo)
    echo "Installing with ${as_root[*]:+sudo }apt-get: ${missing[*]}" >&2
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-install-recommends "${missing[@]}"
}
