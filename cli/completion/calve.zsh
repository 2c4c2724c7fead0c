#compdef calve
# The command itself says what may come next; otherwise files are offered.
local -a choices given
given=("${(@Q)words[2,CURRENT]}")
compset -P 1 '--*=' && given[-1]=("${given[-1]%%=*}" "$PREFIX")
choices=(${(f)"$("${${(Q)words[1]}/#\~\//$HOME/}" __complete "${given[@]}" 2>/dev/null)"})
if (( ${#choices} )); then
    compadd -a choices
else
    _files
fi
