"""Another writer repeats a commit, so one delete file is listed twice. Each listing has its own reach."""

import pytest
from staging import Stage, audit

from peers.gate import GATE, race

CHANGES = {
    "rewrite-manifests": (["rewrite-manifests", "db.t"], set()),
    "compact": (["compact", "db.t", "--rewrite-all"], set()),
    "compact-oldest": (["compact", "db.t", "--rewrite-all", "--where", "id < 7"], set()),
    "convert-deletes": (["convert-deletes", "db.t"], set()),
    "mask": (["sql", "DELETE FROM db.t WHERE id = 5"], {5}),
    "drop-oldest": (["sql", "DELETE FROM db.t WHERE id < 7"], set(range(7))),
}


@pytest.mark.parametrize("verify", ["standard", "off"])
@pytest.mark.parametrize("by_key", [True, False])
@pytest.mark.parametrize("change", CHANGES)
def test_a_change_keeps_what_either_listing_deletes(calve, change, by_key, verify):
    stage = Stage(calve, 2, "merge-on-read")
    repeated = stage.delete_keys(2, 7) if by_key else stage.sql("DELETE FROM $t WHERE id = 2")
    stage.insert(7, 8)
    stage.graft(repeated, "delete")
    live = [1, 3, 4, 5, 6, 8] if by_key else [1, 3, 4, 5, 6, 7, 8]
    assert stage.rows() == live
    arguments, gone = CHANGES[change]
    calve.run(*arguments, "--verify", verify)
    assert stage.rows() == [row for row in live if row not in gone]
    assert not audit(calve, "db.t")["findings"]


def test_a_rewrite_does_not_copy_a_row_that_a_repeat_deletes_meanwhile(calve):
    stage = Stage(calve)
    repeated = stage.delete_keys(2, 7)
    stage.insert(7, 8, 9)
    delete = f"DELETE FROM db.t WHERE id IN (SELECT id FROM '{GATE}')"
    result = race(calve, ["sql", delete], [{"id": 8}], lambda: stage.graft(repeated, "delete"))
    assert result.returncode == 0, result
    assert stage.rows() == [1, 3, 4, 5, 6, 9]
