#!/usr/bin/env bash
# Runs the simulation on the seeds from 1 to LAST, for at most SECONDS, and prints the totals so far.
# Each range that passes is a line of LOG, so a run that was stopped, or that failed, goes on from there.
# Usage: simulate.sh PROGRAM LOG LAST SECONDS
set -euo pipefail
program=$1 log=$2 last=$3 seconds=$4
range=500
touch "$log"

played() {
    awk '{ seeds += $1 } END { print seeds + 0 }' "$log"
}

while left=$((last - $(played))) && ((left > 0 && SECONDS < seconds)); do
    line=$("$program" $(($(played) + 1)) $((left < range ? left : range)) $((seconds - SECONDS)) | tail -1)
    echo "$line" >>"$log"
done
awk '{ for (i = 1; i <= NF; i++) { word[i] = $i; sum[i] += $i } }
     END { word[4] = "1:"
           for (i = 1; i <= NF; i++) printf "%s ", word[i] ~ /^[0-9]+$/ ? sum[i] : word[i]
           print "" }' "$log"
