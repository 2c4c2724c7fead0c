"""Holds the table to the model. A difference is an AssertionError."""

import json
from collections import Counter, defaultdict
from random import Random

from peers.command import Calve, Row
from peers.spelling import assert_same_rows, row_text
from sim.expressions import condition
from sim.model import Model, Record, Ref, Snapshot
from sim.step import TABLE, Counts, Step, table_at

MARK = {"mark": 0}


def require(holds: object, complaint: str) -> None:
    if not holds:
        raise AssertionError(complaint)


def query_all(calve: Calve, queries: list[str]) -> list[list[Row]]:
    """Each query's rows, from one process."""
    results: list[list[Row]] = [[]]
    for row in calve.sql("; SELECT 0 AS mark; ".join(queries)):
        if row == MARK:
            results.append([])
        else:
            results[-1].append(row)
    return results


def check_counts(step: Step, reports: list[Row]) -> None:
    reported = [
        Counts(r["rows_deleted"], r["rows_updated"], r["rows_inserted"])
        for r in reports
        if "rows_updated" in r
    ]
    require(reported[: len(step.counts)] == step.counts, f"it reported {reported}, not {step.counts}")


def _with_lineage(model: Model, ref: Ref, rows: list[Row], lineage: list[tuple[int, int]]) -> list[Record]:
    """Pairs the table's rows with the model's, by id where that is known and otherwise by value."""
    known = {record.row_id: record for record in ref.records if record.row_id is not None}
    unknown = defaultdict(list)
    for record, spelled in zip(ref.records, model.spelled(ref.records), strict=True):
        if record.row_id is None:
            unknown[row_text(spelled)].append(record)
    require(len({row_id for row_id, _ in lineage}) == len(rows), "two rows have one row id")
    records = []
    for row, (row_id, last_updated) in sorted(zip(rows, lineage, strict=True), key=lambda pair: pair[1][1]):
        about = f"{row} has the row id {row_id} and was last updated in {last_updated}"
        if row_id in known:
            record = known[row_id]
            require(row_text(model.spelled([record])[0]) == row_text(row), f"{about}: that is another's id")
        else:
            twins = sorted(unknown[row_text(row)], key=lambda record: record.is_written)
            require(twins, f"{about}: it has lost its id")
            require(row_id not in model.row_ids, f"{about}: that id was given before")
            record, *unknown[row_text(row)] = twins
        require(record.last_updated in (None, last_updated), f"{about}, not {record.last_updated}")
        require(not record.is_written or last_updated > model.last_sequence, f"{about}, but has just changed")
        records.append(Record(record.values, row_id, last_updated))
    return records


def _check_branch(model: Model, ref: Ref, head_id: str | None, rows: list[Row]) -> None:
    is_new = head_id != (ref.head and ref.head.id)
    has_row_ids = model.version == 3 if is_new else bool(ref.head and ref.head.has_row_ids)
    lineage = [(row.pop("_row_id", None), row.pop("_last_updated_sequence_number", None)) for row in rows]
    assert_same_rows(rows, model.spelled(ref.records))
    require(all((None not in pair) == has_row_ids for pair in lineage), f"the rows' lineage is {lineage}")
    if has_row_ids:
        ref.records = _with_lineage(model, ref, rows, lineage)
        model.row_ids |= {row_id for row_id, _ in lineage}
        model.last_sequence = max([model.last_sequence, *(sequence for _, sequence in lineage)])
    else:
        ref.records = [Record(record.values) for record in ref.records]
    if is_new:
        assert head_id and head_id not in model.snapshots, f"the branch has moved to {head_id}"
        ref.head = model.snapshots[head_id] = Snapshot(
            head_id, ref.head, list(ref.records), rows, has_row_ids
        )


def check_table(calve: Calve, model: Model, rng: Random, moves: dict[str, str]) -> None:
    """Reads every branch, and main once more through a filter. Records the snapshots and row ids it finds."""
    lineage = ", _row_id, _last_updated_sequence_number" if model.version == 3 else ""
    test = condition(rng, model)
    refs, filtered, *branches = query_all(
        calve,
        [
            f"SELECT name, snapshot_id FROM {TABLE}.refs",
            f"SELECT * FROM {TABLE} WHERE {test.sql}",
            *(f"SELECT *{lineage} FROM {table_at(name)}" for name in model.branches()),
        ],
    )
    heads = {ref["name"]: str(ref["snapshot_id"]) for ref in refs}
    require(heads.keys() | {"main"} == model.refs.keys(), f"the refs are {heads}")
    require(moves.items() <= heads.items(), f"the refs are {heads}, not {moves}")
    for name, rows in zip(model.branches(), branches, strict=True):
        _check_branch(model, model.refs[name], heads.get(name), rows)
    try:
        assert_same_rows(
            filtered, model.spelled([r for r in model.refs["main"].records if test.of(r.values)])
        )
    except AssertionError as difference:
        raise AssertionError(f"a filtered read is wrong\nWHERE {test.sql}\n{difference}") from None


def check_past(calve: Calve, model: Model) -> None:
    """Every snapshot that is retained reads as it did when it was new."""
    retained = set(map(str, calve.column(f"SELECT snapshot_id FROM {TABLE}.snapshots")))
    needed = {ref.head.id for ref in model.refs.values() if ref.head}
    require(retained >= (needed if model.has_expired else model.snapshots.keys()), "a snapshot has gone")
    require(not retained & model.erased, "a snapshot with an erased row is left")
    snapshots = [snapshot for snapshot in model.snapshots.values() if snapshot.id in retained]
    queries = [f"SELECT * FROM {TABLE} VERSION AS OF {snapshot.id}" for snapshot in snapshots]
    for snapshot, rows in zip(snapshots, query_all(calve, queries) if queries else [], strict=True):
        assert_same_rows(rows, snapshot.spelled)


def _oldest_in_reach(calve: Calve, model: Model) -> Snapshot | None:
    """Of the model's snapshots, the first from which retained history leads to the head of main."""
    rows = calve.sql(f"SELECT snapshot_id, parent_id FROM {TABLE}.snapshots")
    parents = {str(row["snapshot_id"]): str(row["parent_id"]) for row in rows}
    oldest = model.refs["main"].head
    at = oldest.id if oldest else ""
    while at in parents:
        oldest, at = model.snapshots.get(at, oldest), parents[at]
    return oldest


def check_changes(calve: Calve, model: Model) -> None:
    """Replaying the changelog, commit by commit, removes only rows that are there and ends at the table."""
    commits = defaultdict(list)
    start = _oldest_in_reach(calve, model) if model.has_expired else None
    for row in calve.rows("changes", TABLE, *(["--from", start.id] if start else [])):
        kind, ordinal, _ = row.pop("_change_type"), row.pop("_change_ordinal"), row.pop("_commit_snapshot_id")
        commits[ordinal].append((kind in ("INSERT", "UPDATE_AFTER"), row_text(row)))
    rows = Counter(map(row_text, model.spelled(start.records if start else [])))
    for ordinal in sorted(commits):
        for adds, text in sorted(commits[ordinal]):
            rows[text] += 1 if adds else -1
            require(rows[text] >= 0, f"change {ordinal} removes {text}, which is not there")
    assert_same_rows(map(json.loads, rows.elements()), model.spelled(model.refs["main"].records))


def check_audit(calve: Calve, model: Model) -> None:
    """A rollback looks just like a commit that was overwritten, so the audit rightly suspects it."""
    result = calve.attempt("audit", TABLE, "--format", "json")
    require(result.returncode in (0, 3), str(result))
    findings = result.json()["findings"]
    others = [f for f in findings if f["grade"] != "suspect" or f["snapshot_id"] not in model.rolled_back_to]
    require(not others and bool(findings) == bool(result.returncode), f"the audit is not clean: {others}")
