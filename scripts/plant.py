"""Plants one fault at a time in a copy of the sources, and shows that a test catches each.

Usage: plant.py [WORDS]     Only the faults whose effect holds WORDS. Exits 1 if one gets through."""

import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
COPY = ROOT / "build-plant"

# Each is a program in the build folder, with its arguments.
SIMULATION = ("tests/crash/simulate", "1", "400")
SWEEP = ("tests/faults/fault_sweep", "4", "*-branch/*")


@dataclass(frozen=True)
class Plant:
    effect: str
    edits: list[tuple[str, str, str]]  # the file under src/, text that occurs once in it, and its replacement
    check: tuple[str, ...] = SIMULATION


FILTER_DELETES = """
    for (size_t i = deletes.count; filter && i-- > 0;)
        if (deletes.items[i]->content == CALVE_EQUALITY_DELETES &&
            !(calve_entry_outcomes(filter, view->metadata, deletes.items[i], false) & CALVE_MAY_TRUE))
            deletes.items[i] = deletes.items[--deletes.count];
    CALVE_CHECK(calve_delete_index_build("""

PLANTS = [
    Plant(
        "a rewrite skips the equality deletes that its filter excludes",
        [
            ("scan/plan.c", "} planning;", "} planning; static const calve_expr *planted;"),
            (
                "scan/plan.c",
                "planning p = {0};",
                "planning p = {0}; const calve_expr *filter = planted; planted = 0;",
            ),
            ("scan/plan.c", "st = calve_plan_new(", "planted = condition, st = calve_plan_new("),
            ("scan/plan.c", "CALVE_CHECK(calve_delete_index_build(", FILTER_DELETES),
        ],
    ),
    Plant(
        "an entry that moves to a new manifest turns younger",
        [
            (
                "commit/manifests.c",
                "copy->status = status;",
                "if (status == CALVE_EXISTING) status = CALVE_ADDED, copy->sequence = CALVE_UNASSIGNED;"
                "copy->status = status;",
            )
        ],
    ),
    Plant(
        "an equality delete hits the rows of its own commit",
        [
            ("scan/delete_index.c", "data->sequence < item->entry", "data->sequence <= item->entry"),
            (
                "scan/equality.c",
                "sequence < table->highest.items[ids[i]])",
                "sequence <= table->highest.items[ids[i]])",
            ),
        ],
    ),
    Plant(
        "a new deletion vector forgets the one that it replaces",
        [("commit/mask_writer.c", "CALVE_CHECK(calve_own_deleted_rows(&all, file, err));", "")],
    ),
    Plant(
        "a NULL key matches no row",
        [
            (
                "scan/equality.c",
                "calve_status st = calve_keyset_find(ids, table->set, columns, err);",
                "calve_status st = calve_keyset_find(ids, table->set, columns, err);"
                "for (size_t i = 0; i < batch->length; i++)"
                "    if (calve_column_is_null(columns[0], i)) ids[i] = CALVE_NO_ROW;",
            )
        ],
    ),
    Plant(
        "statistics prove that a comparison holds for NULL",
        [("expr/prune.c", "orders & ~wanted, a->may_null || b->may_null);", "orders & ~wanted, false);")],
    ),
    Plant(
        "a rewrite overlooks an equality delete that was committed meanwhile",
        [
            (
                "commit/validate.c",
                "return touch->emptied ||",
                "return delete->content == CALVE_EQUALITY_DELETES ||",
            )
        ],
    ),
    Plant(
        "compacted rows escape the deletes that were committed meanwhile",
        [("commit/table_writer.c", "w->change->read->sequence;", "w->change->read->sequence + 1;")],
    ),
    Plant(
        "compacted rows grow old enough for deletes that preceded them",
        [("commit/table_writer.c", "w->change->read->sequence;", "1;")],
    ),
    Plant(
        "a rewrite drops equality deletes that other files still need",
        [
            (
                "commit/manifests.c",
                "if (target.data && calve_map_get(&a->leaving, target))",
                "if (by_key || calve_map_get(&a->leaving, target))",
            )
        ],
    ),
    Plant(
        "a delete is judged spent without regard to the files being added",
        [("commit/manifests.c", "CALVE_TRY(note_age(out, a->change->added.items[i], thorough, err));", ";")],
    ),
    Plant(
        "a change overlooks matching rows that were added meanwhile",
        [("commit/validate.c", "if (change->isolation.against_new_rows &&\n", "if (false &&\n")],
    ),
    Plant(
        "a change builds on a file that was removed meanwhile",
        [("commit/validate.c", "st = check_still_there(change, diff, err);", "(void)check_still_there;")],
    ),
    Plant(
        "expiry deletes files that a kept snapshot reaches",
        [
            ("ops/maintain/custody.c", "if (is_needed) return CALVE_OK;", ""),
            (
                "ops/maintain/custody.c",
                "if (!reason) CALVE_TRY(calve_reach_doubt(",
                "if (false) CALVE_TRY(calve_reach_doubt(",
            ),
        ],
    ),
    Plant(
        "the files of a commit whose outcome is unknown are deleted",
        [("commit/txn.c", "= st == CALVE_OK || st == CALVE_COMMIT_UNKNOWN;", "= st == CALVE_OK;")],
    ),
    Plant(
        "a commit whose answer was lost is taken for a lost race",
        [
            (
                "catalog/folder.c",
                "if (st == CALVE_EXISTS) return lost(c, err);",
                "if (st != CALVE_OK) return lost(c, err);",
            )
        ],
    ),
    Plant(
        "a commit does not wait for its files to be durable",
        [("commit/txn.c", "CALVE_TRY(make_durable(txn, err));", "(void)make_durable;")],
    ),
    Plant(
        "a refused change leaves its manifests behind",
        [("commit/txn.c", "remove_files(txn, &s->attempt_files);", "")],
        SWEEP,
    ),
    Plant(
        "a failure after the commit says that nothing changed",
        [("ops/report.c", "|| !report->committed) return st;", "|| report) return st;")],
        SWEEP,
    ),
]


def run(check: tuple[str, ...]) -> subprocess.CompletedProcess[str]:
    program, *arguments = check
    build = ["cmake", "--build", "build", "--target", Path(program).name]
    subprocess.run(build, cwd=COPY, check=True, stdout=subprocess.DEVNULL)
    words = [str(COPY / "build" / program), *arguments]
    return subprocess.run(
        words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace"
    )


def patched(plant: Plant) -> dict[str, str]:
    """The new text of each file that the plant changes."""
    files: dict[str, str] = {}
    for name, old, new in plant.edits:
        text = files.get(name) or (ROOT / "src" / name).read_text()
        if text.count(old) != 1:
            raise ValueError(f"{plant.effect}: src/{name} must hold {old!r} exactly once")
        files[name] = text.replace(old, new)
    return files


def is_caught(plant: Plant) -> bool:
    files = patched(plant)
    for name, text in files.items():
        (COPY / "src" / name).write_text(text)
    result = run(plant.check)
    for name in files:
        shutil.copy(ROOT / "src" / name, COPY / "src" / name)
    verdict = result.stdout.partition("\n")[0][:100] if result.returncode else "NOT CAUGHT"
    print(f"{plant.effect}\n    {verdict}", flush=True)
    return result.returncode != 0


def main() -> int:
    plants = [plant for plant in PLANTS if " ".join(sys.argv[1:]) in plant.effect]
    for folder in "cli", "cmake", "include", "python", "src", "tests":
        shutil.rmtree(COPY / folder, ignore_errors=True)
        shutil.copytree(ROOT / folder, COPY / folder, copy_function=shutil.copy)
    shutil.copy(ROOT / "CMakeLists.txt", COPY)
    launcher = f"-DCMAKE_C_COMPILER_LAUNCHER={shutil.which('ccache') or ''}"
    configure = ["cmake", "-S", ".", "-B", "build", "-GNinja", "-DCALVE_TESTS=ON", launcher]
    subprocess.run(configure, cwd=COPY, check=True, stdout=subprocess.DEVNULL)
    for check in {plant.check for plant in plants}:
        if (result := run(check)).returncode:
            sys.exit(f"{' '.join(check)} fails with nothing planted:\n{result.stdout}")
    caught = sum(map(is_caught, plants))
    print(f"{caught} of {len(plants)} caught")
    return 0 if plants and caught == len(plants) else 1


if __name__ == "__main__":
    sys.exit(main())
