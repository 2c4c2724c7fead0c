#compdef calve
# The command itself says what may come next; otherwise files are offered.
local -a choices
choices=(${(f)"$("${words[1]}" __complete "${(@)words[2,CURRENT]}" 2>/dev/null)"})
if (( ${#choices} )); then
    compadd -a choices
else
    _files
fi
