#!/usr/bin/env bash
# Builds the table of apache/iceberg#12467 and runs the DELETE that brought deleted rows back there. Then it
# stages that damage in a second table, and audits and repairs it.
# Usage: demo.sh CALVE     `make demo` does the set-up.
set -euo pipefail
binary=$(realpath "${1:?usage: demo.sh CALVE}")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

# An empty environment keeps the user's catalog settings and credentials out of the demo.
calve() {
    env -i HOME="$scratch" TERM="${TERM:-dumb}" "$binary" --warehouse "$scratch/warehouse" "$@"
}

say() {
    printf '\n%s\n' "$@"
}

show() {
    local word line='$ calve'
    for word in "$@"; do
        if [[ $word == *" "* ]]; then line+=" \"$word\""; else line+=" $word"; fi
    done
    echo "$line"
    calve "$@" 2>&1
}

expect_ids() {
    local ids
    ids=$(calve --quiet --format csv sql "SELECT id FROM ${2:-demo.events} ORDER BY id" | tail -n +2 | xargs)
    [[ $ids == "$1" ]] && return
    echo "The demo failed: the table should hold the ids [$1], but holds [$ids]." >&2
    exit 1
}

say "1. Ten rows, in two data files."
show sql "CREATE TABLE demo.events (id INT, data STRING) TBLPROPERTIES ('write.delete.mode'='merge-on-read')"
show sql "INSERT INTO demo.events VALUES (1, 'a'), (2, 'b'), (3, 'c'), (4, 'd'), (5, 'e')"
show sql "INSERT INTO demo.events VALUES (6, 'f'), (7, 'g'), (8, 'h'), (9, 'i'), (10, 'j')"
expect_ids "1 2 3 4 5 6 7 8 9 10"

say "2. Position deletes hide 1 and 6. The data files do not change."
show sql "DELETE FROM demo.events WHERE id IN (1, 6)"

say "3. Equality deletes, as a streaming writer makes them, hide 3 to 5 and then 7 to 10."
printf '{"id": %d}\n' 3 4 5 >keys-1.jsonl
printf '{"id": %d}\n' 7 8 9 10 >keys-2.jsonl
show delete-keys demo.events keys-1.jsonl --key id
show delete-keys demo.events keys-2.jsonl --key id
show sql "SELECT * FROM demo.events"
expect_ids "2"

say "4. A copy-on-write DELETE of the last row replaces the file that still holds 1 to 5."
show sql "ALTER TABLE demo.events SET TBLPROPERTIES ('write.delete.mode'='copy-on-write')"
show sql "DELETE FROM demo.events WHERE id = 2"
show sql "SELECT * FROM demo.events"
expect_ids ""

say "The table is empty, as it should be."
cat <<'TEXT'

Spark with Iceberg 1.8.1 leaves 3, 4 and 5 here (apache/iceberg#12467). It skips the equality deletes
because their keys cannot match "id = 2", and so copies the rows that they hid into a new file, which
old deletes do not apply to.

Calve finds a file's live rows without looking at the filter. Before it published the change, a separate
verifier compared it with the old snapshot and confirmed that only row 2 had gone and none had appeared.
TEXT

say "5. Tables that were hit stay damaged. This one's damage is STAGED: no Spark runs here.
   Calve writes the files that Spark would, and the script erases Calve's record of what it meant.
   'make demo-spark' has the real Spark do it."
calve --quiet sql "CREATE TABLE demo.staged (id INT, data STRING);
    INSERT INTO demo.staged VALUES (1, 'a'), (2, 'b'), (3, 'c'), (4, 'd'), (5, 'e')" >/dev/null
calve --quiet --mode merge-on-read sql "DELETE FROM demo.staged WHERE id = 1" >/dev/null
calve --quiet delete-keys demo.staged keys-1.jsonl --key id >/dev/null
expect_ids "2" demo.staged
calve --quiet sql "INSERT OVERWRITE demo.staged VALUES (3, 'c'), (4, 'd'), (5, 'e')" >/dev/null
find warehouse -path '*/staged/*' -name '*.metadata.json' -exec sed -i 's/"calve\([."]\)/"staged\1/g' {} +
show sql "SELECT * FROM demo.staged"

say "6. The audit finds the rows in the table's history, and exits with 3."
status=0
show audit demo.staged || status=$?
if ((status != 3)); then
    echo "The demo failed: the audit should exit with 3, not $status." >&2
    exit 1
fi

say "7. The repair removes exactly those rows, and the audit is quiet again."
show repair demo.staged --suspect --yes
expect_ids "" demo.staged
show audit demo.staged
