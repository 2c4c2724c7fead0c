# Completion of calve for bash. The command itself says what may come next; otherwise files are offered.
_calve() {
    local IFS=$'\n' word given=()
    for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
        [[ $word == = ]] || given+=("$word") # bash cuts --option=value into three words
    done
    mapfile -t COMPREPLY < <(compgen -W "$("${1/#\~\//"$HOME"/}" __complete "${given[@]}" "$2" 2>/dev/null)" -- "$2")
}
complete -o default -F _calve calve
