# Completion of calve for bash. The command itself says what may come next; otherwise files are offered.
_calve() {
    local IFS=$'\n'
    mapfile -t COMPREPLY < <(compgen -W "$("$1" __complete "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)" -- "$2")
}
complete -o default -F _calve calve
