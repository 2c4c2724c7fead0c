"""Draws a history from a seed, plays it, and shrinks it if it fails.

A history is a list of seeds, one for each step. A step is drawn against the model as it stands, so any
selection of the seeds is a valid history too, and shrinking is only a matter of leaving some out.
"""

import copy
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from random import Random

from peers.bridge import Bridge, JavaError
from peers.command import Calve
from peers.java import Spark
from peers.spelling import assert_same_rows
from sim import alterations, changes, upkeep
from sim.checks import check_audit, check_changes, check_counts, check_past, check_table, require
from sim.model import Model
from sim.step import Step, table_at

CHANGES: dict[Callable[[Random, Model, str], Step], float] = {
    changes.insert: 8,
    changes.load: 5,
    changes.delete: 14,
    changes.update: 14,
    changes.merge: 12,
    changes.by_key: 14,
    changes.transaction: 5,
    changes.overwrite: 2,
    changes.truncate: 0.5,
}
ALTERATIONS: dict[Callable[[Random, Model], Step | None], float] = {
    alterations.set_properties: 4,
    alterations.upgrade: 3,
    alterations.add_column: 3,
    alterations.drop_column: 4,
    alterations.rename_column: 1,
    alterations.move_column: 1,
    alterations.promote_column: 3,
    alterations.repartition: 5,
    alterations.reorder: 2,
    alterations.change_refs: 3,
    alterations.fast_forward: 3,
    alterations.rollback: 2,
    upkeep.compact: 5,
    upkeep.convert_deletes: 4,
    upkeep.rewrite_manifests: 2,
    upkeep.expire: 2,
    upkeep.remove_orphans: 1,
    upkeep.maintain: 2,
    upkeep.erase: 2,
}
OPTIONS = {
    "--mode": ["copy-on-write", "merge-on-read", "auto"],
    "--threads": ["1", "4"],
    "--verify": ["off", "full"],
    "--memory-limit": ["32MB"],
}
# On a few rows, Spark spends longer compiling and replanning a query than running it.
QUICK_SPARK = [
    "codegen.wholeStage=false",
    "codegen.factoryMode=NO_CODEGEN",
    "adaptive.enabled=false",
    "shuffle.partitions=1",
]


def draw_step(rng: Random, model: Model) -> Step:
    if not model.columns:
        return alterations.create(rng, model)
    if not model.snapshots:
        return rng.choice([changes.insert, changes.load])(rng, model, "main")
    step = alterations.upgrade(rng, model) if model.version == 1 and rng.random() < 0.15 else None
    if not step and rng.random() < 0.4:
        step = rng.choices(list(ALTERATIONS), list(ALTERATIONS.values()))[0](rng, model)
    if step:
        return step
    change = rng.choices(list(CHANGES), list(CHANGES.values()))[0]
    branch = Random(rng.random()).choice(model.branches())
    return (change if model.refs[branch].records else changes.load)(rng, model, branch)


@dataclass(frozen=True)
class Failure:
    script: list[str]
    complaint: str


class Player:
    """Runs steps on the table and on the model. With Spark, each engine reads what the other wrote."""

    def __init__(self, calve: Calve, spark: Spark | None) -> None:
        self.calve, self.spark = calve, spark
        self.model = Model(with_spark=spark is not None)
        self.script: list[str] = []
        self.is_sparks_turn = False
        if spark:
            spark.sql(*(f"SET spark.sql.{setting}" for setting in QUICK_SPARK))

    def _run_calve(self, step: Step, rng: Random) -> bool:
        """Returns whether the step took effect."""
        for option, values in OPTIONS.items():
            step.words += [option, rng.choice(values)] if rng.random() < 0.3 else []
        if step.counts and not step.words[1].startswith("BEGIN") and rng.random() < 0.05:
            step.words.append("--dry-run")
            step.is_dry_run = True
        self.script.append(step.script())
        for name, text in step.file_texts().items():
            self.calve.write(name, text)
        result = self.calve.attempt("--format", "jsonl", *step.words)
        excuses = [step.failure, step.refusal, "format version 1 has no" if self.model.version == 1 else None]
        if result.returncode == 1 and any(excuse and excuse in result.stderr for excuse in excuses):
            return False
        require(result.returncode == 0, f"it exited with {result.returncode}\n{result.stderr[-3000:]}")
        require(not step.failure, f"it should have failed with '{step.failure}'")
        check_counts(step, result.rows())
        if step.on_report:
            step.on_report(result.json())
        return not step.is_dry_run

    def play(self, seed: int) -> None:
        rng, before = Random(seed), self.model
        # Snapshots and records never change, so only what holds them is copied.
        self.model = copy.deepcopy(replace(before, refs={}, snapshots={}))
        self.model.refs = {name: replace(ref, records=list(ref.records)) for name, ref in before.refs.items()}
        self.model.snapshots = dict(before.snapshots)
        step = draw_step(rng, self.model)
        by_spark = self.spark and self.is_sparks_turn and step.suits_spark
        if self.spark and by_spark:
            self.script.append("spark-" + step.script().removeprefix("calve ").replace("sql", "sql -e", 1))
            self.spark.sql(step.words[1])
        elif not self._run_calve(step, rng):
            self.model = before
        self.is_sparks_turn = not by_spark
        known = len(self.model.snapshots)
        check_table(self.calve, self.model, rng, step.moves)
        require(
            self.model is not before or len(before.snapshots) == known, "it committed, and should not have"
        )
        if self.spark and not by_spark:
            for name in self.model.branches():
                assert_same_rows(
                    self.spark.rows(table_at(name)), self.model.spelled(self.model.refs[name].records)
                )

    def finish(self) -> None:
        self.script.append("# then read the history back")
        for check in (check_past, check_changes, check_audit):
            check(self.calve, self.model)


@dataclass(frozen=True)
class Simulator:
    binary: Path
    jvm: Bridge | None = None
    environment: tuple[tuple[str, str], ...] = ()

    def play(self, seeds: list[int]) -> Failure | None:
        with tempfile.TemporaryDirectory(prefix="calve-sim-") as folder:
            calve = Calve.in_scratch(self.binary, Path(folder)).with_env(**dict(self.environment))
            player = Player(calve, Spark(self.jvm, calve.warehouse) if self.jvm else None)
            try:
                for seed in seeds:
                    player.play(seed)
                player.finish()
            except (AssertionError, JavaError) as error:
                return Failure(player.script, str(error))
        return None

    def shrink(self, seeds: list[int], failure: Failure) -> Failure:
        """Leaves out ever shorter runs of steps while it still fails, but never the first or the last."""
        seeds = seeds[: len(failure.script)]
        size = len(seeds) // 2
        while size:
            for end in range(len(seeds) - 1, size, -size):
                shorter = seeds[: end - size] + seeds[end:]
                if end < len(seeds) and (still := self.play(shorter)):
                    seeds, failure = shorter[: len(still.script)], still
            size //= 2
        return failure

    def check(self, seed: int, steps: int, shrinks: bool = True) -> None:
        """Plays one history. If it fails, the AssertionError holds it as a shell script."""
        rng = Random(seed)
        seeds = [rng.getrandbits(64) for _ in range(steps)]
        if failure := self.play(seeds):
            failure = self.shrink(seeds, failure) if shrinks else failure
            lines = [f"# history {seed}, in an empty folder", *failure.script]
            raise AssertionError("\n".join(lines + [f"# {line}" for line in failure.complaint.splitlines()]))
