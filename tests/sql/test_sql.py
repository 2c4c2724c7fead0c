"""Runs each case of the *.sql files beside this one in a warehouse of its own."""

import re
from pathlib import Path

import pytest
from case_files import InputFile, parse, substitute, variants

from peers.spelling import row_text


def all_cases():
    for path in sorted(Path(__file__).parent.glob("*.sql")):
        text = path.read_text(encoding="utf-8")
        for variant in variants(text):
            for title, steps in parse(path.name, substitute(text, variant)).items():
                yield pytest.param(
                    steps, id="/".join([path.stem, title.replace(" ", "_"), *variant.values()])
                )


def table_files(calve):
    return {p for p in calve.warehouse.rglob("*") if p.is_file() and not p.name.startswith("catalog.db")}


def check_rows(command, rows):
    if command.rows and isinstance(command.rows[0], dict):
        rows = [{name: row.get(name, "(no such column)") for name in command.rows[0]} for row in rows]
    else:
        rows = [list(row.values()) for row in rows]
    printed, expected = ([row_text({"row": row}) for row in side] for side in (rows, command.rows))
    if command.sql and "ORDER BY" not in command.sql.upper():
        printed, expected = sorted(printed), sorted(expected)
    assert printed == expected, f"{command.place}: {command.args}"


def check_command(calve, command, snapshots):
    args = [re.sub(r"\$\{snapshot_(\d+)\}", lambda n: snapshots[int(n[1]) - 1], arg) for arg in command.args]
    before = table_files(calve) if command.exit_code else None
    result = calve.attempt("--format", "jsonl", *args)
    assert result.returncode == command.exit_code, f"{command.place}:\n{result}"
    if command.exit_code in (1, 2):
        assert result.stderr.strip(), f"{command.place}: failed without a message"
        assert table_files(calve) == before, f"{command.place}: a failure changed the warehouse"
    for phrase in command.phrases:
        assert phrase.lower() in result.stderr.lower(), f"{command.place}:\n{result}"
    rows = result.rows()  # standard output must be JSON, whether or not rows are expected
    if command.sql.upper().startswith(("INSERT", "DELETE", "UPDATE", "MERGE")):
        snapshots.extend(row["snapshot_id"] for row in rows)
    if command.rows is not None:
        check_rows(command, rows)


@pytest.mark.parametrize("steps", list(all_cases()))
def test_case(calve, steps):
    snapshots = []
    for step in steps:
        if isinstance(step, InputFile):
            calve.write(step.name, step.text)
        else:
            check_command(calve, step, snapshots)
