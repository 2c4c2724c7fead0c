"""Each kind of change is overtaken by each other kind, just as it sends its commit to a REST catalog.

The server applies a commit to whatever it holds by then, so only its requirements keep the two apart.
The table must end as it does when they run one after the other. CALVE_PAIRS=all runs every pair."""

import itertools
import os

import pytest

from peers.proxy import forward

CHANGES = {
    "insert": ["sql", "INSERT INTO {t} (id, p, q, s) VALUES (9, 1, 1, NULL)"],
    "overwrite": ["sql", "INSERT OVERWRITE {t} (id, p, q, s) VALUES (8, 1, 1, 'o')"],
    "mask": ["sql", "DELETE FROM {t} WHERE id IN (1, 9)", "--mode", "merge-on-read"],
    "rewrite": ["sql", "UPDATE {t} SET s = concat(s, '!') WHERE id < 4"],
    "upsert": ["upsert", "{t}", "rows.csv", "--key", "id"],
    "compact": ["compact", "{t}", "--rewrite-all"],
    "manifests": ["rewrite-manifests", "{t}", "--rewrite-all"],
    "expire": ["expire", "{t}", "--older-than", "0s"],
    "branch": ["sql", "ALTER TABLE {t} CREATE OR REPLACE BRANCH b"],
    "drop-branch": ["sql", "ALTER TABLE {t} DROP BRANCH b"],
    "on-branch": ["sql", "DELETE FROM {t}.branch_b WHERE id = 2", "--mode", "merge-on-read"],
    "rollback": ["rollback", "{t}", "--to-ref", "b", "--any-snapshot"],
    "add-column": ["sql", "ALTER TABLE {t} ADD COLUMN extra INT"],
    "drop-column": ["sql", "ALTER TABLE {t} DROP COLUMN s"],
    "not-null": ["sql", "ALTER TABLE {t} ALTER COLUMN s SET NOT NULL"],
    "add-field": ["sql", "ALTER TABLE {t} ADD PARTITION FIELD truncate(1, s)"],
    "drop-field": ["sql", "ALTER TABLE {t} DROP PARTITION FIELD q"],
    "order": ["sql", "ALTER TABLE {t} WRITE ORDERED BY s"],
    "upgrade": ["sql", "ALTER TABLE {t} SET TBLPROPERTIES ('format-version' = '3')"],
    "several": [
        "sql",
        "BEGIN; ALTER TABLE {t} ADD PARTITION FIELD bucket(2, id); DELETE FROM {t} WHERE id = 3; "
        "INSERT INTO {t} (id, p, q, s) VALUES (7, 2, 2, 'g'); COMMIT",
    ],
}
PAIRS = list(itertools.product(CHANGES, repeat=2))
SUBTLE = [("upsert", "drop-field"), ("not-null", "insert"), ("branch", "rollback"), ("rollback", "branch")]
SAMPLE = PAIRS if os.environ.get("CALVE_PAIRS") == "all" else SUBTLE + PAIRS[::37]


def create(command, table, version):
    command.sql(
        f"CREATE TABLE {table} (id INT, p INT, q INT, s STRING) PARTITIONED BY (p, q) "
        f"TBLPROPERTIES ('format-version' = '{version}', 'commit.retry.min-wait-ms' = '1');"
        f"INSERT INTO {table} VALUES (1, 1, 1, 'a'), (2, 1, 1, 'b'), (3, 1, 1, 'c');"
        f"INSERT INTO {table} VALUES (4, 1, 1, 'd'); ALTER TABLE {table} CREATE BRANCH b;"
        f"INSERT INTO {table} VALUES (5, 2, 2, 'e')"
    )


def attempt(command, table, change):
    result = command.attempt(*(word.format(t=table) for word in CHANGES[change]))
    assert result.returncode in (0, 1, 4), result
    return result.returncode == 0


def state(command, table):
    (described,) = command.rows("describe", table)
    layout = {key: described[key] for key in ("format_version", "partitioning", "sort_order")}
    columns = [(column["name"], column["required"]) for column in described["columns"]]
    branch = command.attempt("sql", f"SELECT * FROM {table}.branch_b ORDER BY id, p")
    return layout, columns, command.sql(f"SELECT * FROM {table} ORDER BY id, p"), branch.stdout


@pytest.mark.parametrize(("mine", "theirs"), SAMPLE)
def test_an_overtaken_change_ends_as_if_the_two_had_taken_turns(
    calve, configured, minio, rest, serve, space, mine, theirs
):
    version = 2 if "upgrade" in (mine, theirs) else 2 + len(mine + theirs) % 2
    lake, table, rivals = configured({"uri": rest} | minio.settings()), f"{space}.t", [theirs]
    calve.write("rows.csv", "id,p,q,s\n2,2,2,new\n6,1,1,f\n")

    def overtake(request):
        if request.method == "POST" and "/tables/" in request.path and rivals:
            assert attempt(lake, table, rivals.pop())
        return forward(rest, request)

    def in_turn(*changes):
        twin = f"db.t{len(changes)}_{changes[0].replace('-', '_')}"
        create(calve, twin, version)
        return [attempt(calve, twin, change) for change in changes][-1] and state(calve, twin)

    create(lake, table, version)
    landed = attempt(configured({"uri": serve(overtake).address} | minio.settings()), table, mine)
    assert not rivals
    lake.run("check", table, "--deep")
    found = state(lake, table)
    orders = dict.fromkeys([(theirs, mine), (mine, theirs)] if landed else [(theirs,)])
    assert any(found == in_turn(*order) for order in orders), found
