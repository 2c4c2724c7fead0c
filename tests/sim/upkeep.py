"""The steps of maintenance. Only an erasure may change the rows, and none their lineage."""

from random import Random

from peers.command import Row
from sim.expressions import condition
from sim.model import Model
from sim.step import TABLE, Step


def _some(rng: Random, *options: list[str]) -> list[str]:
    return [word for option in options if rng.random() < 0.3 for word in option]


def _command(rng: Random, model: Model, name: str, *options: list[str]) -> Step:
    return Step(
        [name, TABLE, "--branch", rng.choice(model.branches()), *_some(rng, ["--rewrite-all"], *options)]
    )


def compact(rng: Random, model: Model) -> Step:
    column = rng.choice(model.primitives()).name
    order = rng.choice([["--sort", f"{column} DESC"], ["--partial-progress"], ["--target-size", "2KB"]])
    return _command(rng, model, "compact", ["--where", condition(rng, model).sql], order)


def convert_deletes(rng: Random, model: Model) -> Step:
    return _command(
        rng, model, "convert-deletes", ["--where", condition(rng, model).sql], ["--positions-only"]
    )


def rewrite_manifests(rng: Random, model: Model) -> Step:
    return _command(rng, model, "rewrite-manifests")


def expire(rng: Random, model: Model) -> Step:
    """It audits first, and a rollback is a finding."""
    model.has_expired = True
    words = ["expire", TABLE, "--older-than", "0s", "--retain-last", str(rng.randint(1, 4)), "--yes"]
    return Step(words + ["--force"] * bool(model.rolled_back_to))


def remove_orphans(_: Random, __: Model) -> Step:
    return Step(["remove-orphans", TABLE, "--older-than", "0s", "--force", "--yes"])


def maintain(rng: Random, model: Model) -> Step:
    if model.rolled_back_to:
        return Step(["maintain", TABLE])
    model.has_expired = True
    return Step(["maintain", TABLE, "--older-than", "0s", "--retain-last", str(rng.randint(1, 4))])


def erase(rng: Random, model: Model) -> Step:
    """Which tags go depends on what their files hold, so the receipt must say."""
    test = condition(rng, model)
    model.has_expired = True
    for snapshot in model.snapshots.values():
        if any(test.of(record.values) for record in snapshot.records):
            model.erased.add(snapshot.id)
    for ref in map(model.refs.__getitem__, model.branches()):
        ref.records = [record for record in ref.records if not test.of(record.values)]

    def drop_tags(receipt: Row) -> None:
        for tag in receipt["tags"]:
            del model.refs[tag]

    return Step(["erase", TABLE, "--where", test.sql, "--yes"], on_report=drop_tags)
