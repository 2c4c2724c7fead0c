"""The peers' drivers give known answers, so that agreeing with them means something. Calve is not run."""

import json

import pytest

from peers.spelling import assert_same_rows


def test_java_reads_the_recorded_rows_of_every_history(java, shared_data):
    folder = shared_data / "histories"
    records = sorted((folder / "expected").glob("*.json"))
    assert records
    for record in records:
        expected = json.loads(record.read_text())
        assert sorted(row["id"] for row in java.rows(f"t/{record.stem}", cwd=folder)) == expected["ids_now"]
        snapshots = {s["snapshot-id"]: s for s in java.metadata(f"t/{record.stem}", cwd=folder)["snapshots"]}
        for event in expected["resurrected"]:
            before, after = (
                {row["id"] for row in java.rows(f"t/{record.stem}", snapshot, cwd=folder)}
                for snapshot in (snapshots[event["snapshot_id"]]["parent-snapshot-id"], event["snapshot_id"])
            )
            assert sorted(after - before) == event["ids"]


@pytest.mark.parametrize(
    "other",
    [
        [],
        [{"a": 1, "b": 0.0}] * 2,
        [{"a": True, "b": 0.0}],
        [{"a": "1", "b": 0.0}],
        [{"a": 1, "b": -0.0}],
        [{"b": 0.0, "a": 1}],
    ],
)
def test_rows_that_differ_do_not_compare_equal(other):
    with pytest.raises(AssertionError):
        assert_same_rows([{"a": 1, "b": 0.0}], other)
