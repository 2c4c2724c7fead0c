"""Sets Calve's audit, changelog and repair of a history against what its writer noted."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from peers.command import Calve, Row
from survey.write import History, Version


@dataclass
class Score:
    counts: Counter[str] = field(default_factory=Counter)
    faults: list[str] = field(default_factory=list)


def version(row: Row) -> Version:
    return row["id"], row["v" if "v" in row else "label"]


def versions(rows: Iterable[Row]) -> Counter[Version]:
    return Counter(map(version, rows))


def replayed(changes: list[Row]) -> Counter[Version]:
    rows: Counter[Version] = Counter()
    for change in changes:
        rows[version(change)] += 1 if change["_change_type"] in ("INSERT", "UPDATE_AFTER") else -1
    return rows


def judge(score: Score, history: History, calve: Calve, read: Callable[[str], list[Row]]) -> None:
    """`read` gives a table's rows after the repair, which changes it."""

    def fault(text: str) -> None:
        score.faults.append(f"{history.folder}: {text}")

    result = calve.attempt("audit", history.folder, "--rows", 1000, "--format", "json")
    if result.returncode not in (0, 3):
        return fault(str(result))
    findings = result.json()["findings"]
    to_remove: set[Version] = set()
    for step in history.steps:
        own = [finding for finding in findings if finding["snapshot_id"] in step.snapshots]
        for finding in own:
            if finding["kind"] != "resurrected":
                fault(f"{step.statement}: {finding['kind']}: {finding['cause']}")
        found = {version(row): each for each in own if each["kind"] == "resurrected" for row in each["rows"]}
        for row in step.returned:
            finding = found.pop(row, None)
            score.counts["rows that came back"] += 1
            if finding:
                score.counts[
                    f"rows that came back, found as {finding['grade']}, {finding['confidence']} confidence"
                ] += 1
            if not finding or finding["confidence"] != "high":
                fault(f"{step.statement}: {row} came back, and the audit says {finding and finding['cause']}")
            to_remove.add(row)
        for row in step.reinserted:
            finding = found.pop(row, None)
            score.counts["rows inserted again on purpose"] += 1
            score.counts["rows inserted again on purpose, and reported"] += bool(finding)
            to_remove.discard(row)
            if finding and finding["confidence"] != "low":
                fault(
                    f"{step.statement}: {row} was inserted on purpose, and the audit says {finding['cause']}"
                )
        if found:
            fault(f"{step.statement}: {sorted(found)} did not come back")
        score.counts["rows wrong in ways that history cannot show"] += len(step.wrong)

    is_damaged = any(step.returned for step in history.steps)
    score.counts["histories"] += 1
    score.counts["commits"] += sum(len(step.snapshots) for step in history.steps)
    score.counts["histories with rows that came back"] += is_damaged

    if replayed(calve.rows("changes", history.folder, "--key", "id")) != Counter(history.rows):
        fault("replaying the changes does not give the table")
    if findings:
        (report,) = calve.rows("repair", history.folder, "--suspect", "--yes")
        score.counts["rows removed by repair"] += report["rows_deleted"]
        score.counts["rows changed since, and left"] += report["rows_left_to_judge"]
        if versions(read(history.folder)) != Counter(row for row in history.rows if row not in to_remove):
            fault("the repair did not remove exactly the rows that came back")
    return None
