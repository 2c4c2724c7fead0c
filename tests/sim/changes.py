"""The steps that change rows. Each draws a statement, and applies it to the model in the plainest way."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from random import Random

from sim.expressions import Expression, assignments, compare, condition
from sim.model import Model, Path, Record, Term, Values
from sim.step import TABLE, Counts, Step, table_at
from sim.values import FLOATING, ID, draw, literal, spell_row

ALWAYS = Expression("true", lambda _: True)


def draw_rows(rng: Random, model: Model, count: int) -> list[Values]:
    """Some columns are the same in every row, so that a whole file can match, or be NULL."""
    same = {c.id: draw(rng, c, 0.4) for c in model.columns if c.id != ID and rng.random() < 0.2}
    rows = [{c.id: draw(rng, c) for c in model.columns} | same for _ in range(count)]
    return sorted(rows, key=lambda row: row[ID] or 0) if rng.random() < 0.5 else rows


def values_sql(model: Model, rows: list[Values]) -> str:
    tuples = (", ".join(literal(column, column.of(row)) for column in model.columns) for row in rows)
    return "VALUES " + ", ".join(f"({text})" for text in tuples)


def fresh(rows: list[Values]) -> list[Record]:
    return [Record(row, is_written=True) for row in rows]


def insert(rng: Random, model: Model, branch: str) -> Step:
    rows = draw_rows(rng, model, rng.choice([1, 3, 6, 12]))
    model.refs[branch].records += fresh(rows)
    return Step.sql(f"INSERT INTO {table_at(branch)} {values_sql(model, rows)}", Counts(inserted=len(rows)))


def load(rng: Random, model: Model, branch: str) -> Step:
    rows = draw_rows(rng, model, rng.choice([4, 30, 30, 150]))
    given = [c for c in model.columns if c.id == ID or rng.random() < 0.9]
    model.refs[branch].records += fresh([{c.id: row[c.id] for c in given} for row in rows])
    files = {"rows.jsonl": [spell_row(given, row) for row in rows]}
    return Step(["import", TABLE, "rows.jsonl", "--branch", branch], [Counts(inserted=len(rows))], files)


def _where(rng: Random, model: Model) -> tuple[str, Expression]:
    test = ALWAYS if rng.random() < 0.04 else condition(rng, model, "t.", subqueries=True)
    return f" WHERE {test.sql}", test


def delete(rng: Random, model: Model, branch: str) -> Step:
    ref, (where, test) = model.refs[branch], _where(rng, model)
    before, ref.records = ref.records, [record for record in ref.records if not test.of(record.values)]
    return Step.sql(f"DELETE FROM {table_at(branch)} t{where}", Counts(len(before) - len(ref.records)))


def update(rng: Random, model: Model, branch: str) -> Step:
    ref, (where, test), sets = model.refs[branch], _where(rng, model), assignments(rng, model, "t.")
    count = sum(bool(test.of(record.values)) for record in ref.records)
    ref.records = [r.updated(sets.of(r.values)) if test.of(r.values) else r for r in ref.records]
    return Step.sql(f"UPDATE {table_at(branch)} t SET {sets.sql}{where}", Counts(updated=count))


def truncate(_: Random, model: Model, branch: str) -> Step:
    count, model.refs[branch].records = len(model.refs[branch].records), []
    return Step.sql(f"TRUNCATE TABLE {table_at(branch)}", Counts(count))


def overwrite(rng: Random, model: Model, branch: str) -> Step:
    ref, rows = model.refs[branch], draw_rows(rng, model, rng.choice([2, 8]))
    sql = f"INSERT OVERWRITE {table_at(branch)} {values_sql(model, rows)}"
    is_dynamic = rng.random() < 0.7 and all(term.transform == "{}" for term in model.spec)

    def partition(row: Values, spec: list[Term]) -> list[str]:
        return [repr(model.path(term.source).of(row)) for term in spec]

    spec = model.spec if is_dynamic else []
    replaced = [partition(row, spec) for row in rows]
    kept = [record for record in ref.records if partition(record.values, spec) not in replaced]
    counts, ref.records = Counts(len(ref.records) - len(kept), inserted=len(rows)), kept + fresh(rows)
    if not is_dynamic:
        return Step.sql(sql, counts)
    step = Step.sql(
        f"SET spark.sql.sources.partitionOverwriteMode = dynamic; {sql}", counts, suits_spark=False
    )
    step.refusal = "older partitioning" if model.has_old_specs else None
    return step


@dataclass(frozen=True)
class Clause:
    sql: str
    applies: Callable[[Values, Values], bool]  # to a target row and a source row
    makes: Callable[[Values, Values], Values | None]


def _clause(rng: Random, model: Model, case: str, is_last: bool) -> Clause:
    alias = "s." if case == "NOT MATCHED" or (case == "MATCHED" and rng.random() < 0.5) else "t."
    test = ALWAYS if is_last and rng.random() < 0.6 else condition(rng, model, alias, depth=1)
    head = f"WHEN {case}{'' if test is ALWAYS else f' AND {test.sql}'} THEN"

    def applies(target: Values, source: Values) -> bool:
        return bool(test.of(source if alias == "s." else target))

    form, sets = rng.random(), assignments(rng, model, "t.")
    if case == "NOT MATCHED":
        return Clause(f"{head} INSERT *", applies, lambda _, source: source)
    if form < 0.3:
        return Clause(f"{head} DELETE", applies, lambda _, __: None)
    if form < 0.55 and case == "MATCHED":
        return Clause(f"{head} UPDATE SET *", applies, lambda _, source: source)
    if form < 0.75 and case == "MATCHED":
        path = rng.choice(model.paths())
        sql = f"{head} UPDATE SET t.{path.name} = s.{path.name}"
        return Clause(sql, applies, lambda target, source: path.replaced(target, path.of(source)))
    return Clause(f"{head} UPDATE SET {sets.sql}", applies, lambda target, _: sets.of(target))


def _join(rng: Random, model: Model) -> tuple[str, Callable[[Values, Values], bool]]:
    keys = [model.path(), *rng.sample(model.primitives(), rng.choice([0, 0, 0, 1]))]
    null_safe = rng.random() < 0.2
    narrowing = condition(rng, model, "t.", depth=0) if rng.random() < 0.25 else ALWAYS
    terms = [f"t.{key.name} {'<=>' if null_safe else '='} s.{key.name}" for key in keys]

    def same(key: Path, target: Values, source: Values) -> bool:
        a, b = key.of(target), key.of(source)
        return bool(compare("=", a, b)) or (null_safe and a is None and b is None)

    sql = " AND ".join(terms + [narrowing.sql] * (narrowing is not ALWAYS))
    return sql, lambda t, s: all(same(key, t, s) for key in keys) and bool(narrowing.of(t))


def merge(rng: Random, model: Model, branch: str) -> Step:
    ref, source = model.refs[branch], draw_rows(rng, model, rng.choice([1, 4, 10]))
    if model.with_spark or rng.random() < 0.8:
        source = list({row[ID]: row for row in source}.values())
    on, joins = _join(rng, model)
    sizes = {"MATCHED": rng.choice([0, 1, 1, 2, 3]), "NOT MATCHED": rng.choice([0, 1, 1, 2])}
    sizes["NOT MATCHED BY SOURCE"] = rng.choice([0, 0, 0, 1, 2]) if any(sizes.values()) else 1
    matched, absent, unmatched = cases = [
        [_clause(rng, model, case, i == size - 1) for i in range(size)] for case, size in sizes.items()
    ]

    def outcomes(clauses: list[Clause], target: Values, row: Values) -> list[Values | None]:
        return [clause.makes(target, row) for clause in clauses if clause.applies(target, row)][:1]

    records, fates = [], Counter[str]()
    for record in ref.records:
        partners = [row for row in source if joins(record.values, row)]
        made = [new for row in partners for new in outcomes(matched, record.values, row)]
        made += [] if partners else outcomes(unmatched, record.values, {})
        fates["clashes"] += len(made) > 1 and [c.sql for c in matched] != ["WHEN MATCHED THEN DELETE"]
        if not made:
            records.append(record)
        elif made[0] is None:
            fates["deleted"] += 1
        else:
            fates["updated"] += 1
            records.append(record.updated(made[0]))
    lone = [row for row in source if not any(joins(record.values, row) for record in ref.records)]
    inserted = [new for row in lone for new in outcomes(absent, {}, row) if new is not None]
    ref.records = records + fresh(inserted)

    names = ", ".join(column.name for column in model.columns)
    clauses = " ".join(clause.sql for case in cases for clause in case)
    query = f"SELECT * FROM {values_sql(model, source)} AS given({names})"
    step = Step.sql(
        f"MERGE INTO {table_at(branch)} t USING ({query}) s ON {on} {clauses}",
        Counts(fates["deleted"], fates["updated"], len(inserted)),
    )
    step.failure = "more than one source row" if fates["clashes"] else None
    return step


def by_key(rng: Random, model: Model, branch: str) -> Step:
    """upsert, with or without a column of operations, or delete-keys. A NULL key matches NULL."""
    eligible = [path for path in model.primitives() if path.leaf.kind not in FLOATING]
    eligible = [path for path in eligible if len(path.steps) == 1 or not model.with_spark]
    keys = (
        [model.path()] if rng.random() < 0.6 else rng.sample(eligible, min(len(eligible), rng.randint(1, 2)))
    )
    if rng.random() < 0.4:  # so that the deletes can be scoped to partitions
        keys += [p for p in eligible if p not in keys and any(t.source == p.leaf.id for t in model.spec)]
    model.keyed_by |= {step.id for key in keys for step in key.steps}
    ref, form = model.refs[branch], rng.choice(["upsert", "log", "delete-keys"])
    rows = draw_rows(rng, model, rng.choice([1, 2, 6]))
    rows += [record.values for record in rng.sample(ref.records, min(len(ref.records), rng.randrange(3)))]
    operations = [{"upsert": "U", "log": rng.choice("IUD"), "delete-keys": "D"}[form] for _ in rows]

    lines = [spell_row(model.columns, row) for row in rows]
    words = ["upsert" if form == "log" else form, TABLE, "keys.jsonl", "--branch", branch]
    words += ["--key", ",".join(key.name for key in keys)]
    if form == "log":
        lines = [line | {"op": operation} for line, operation in zip(lines, operations, strict=True)]
        words += ["--op-column", "op"]
    if rng.random() < 0.2:
        words += ["--commit-id", commit_id := rng.choice(["one", "two"])]
        if (branch, commit_id) in model.commit_ids:
            return Step(words, [Counts()], {"keys.jsonl": lines})
        model.commit_ids.add((branch, commit_id))

    last = {tuple(k.of(row) for k in keys): (row, op) for row, op in zip(rows, operations, strict=True)}
    written = fresh([row for row, operation in last.values() if operation != "D"])
    ref.records = [r for r in ref.records if tuple(key.of(r.values) for key in keys) not in last] + written
    return Step(words, [Counts(None, inserted=len(written))], {"keys.jsonl": lines})


def transaction(rng: Random, model: Model, branch: str) -> Step:
    """Statements that see each other's rows, and then all take effect or none does."""
    parts = [
        rng.choice([insert, delete, update, merge])(rng, model, branch) for _ in range(rng.randint(2, 4))
    ]
    ending = rng.choice(["commit", "commit", "assert", "false assert", "rollback"])
    texts = ["BEGIN", *(part.words[1] for part in parts)]
    if "assert" in ending:
        count = len(model.refs[branch].records) + (ending == "false assert")
        texts.append(f"ASSERT (SELECT count(*) FROM {table_at(branch)}) = {count} AS 'miscounted'")
    texts.append("ROLLBACK" if ending == "rollback" else "COMMIT")
    step = Step.sql("; ".join(texts), *(part.counts[0] for part in parts), suits_spark=False)
    failures = [part.failure for part in parts if part.failure] + ["miscounted"] * (ending == "false assert")
    step.failure, step.is_dry_run = next(iter(failures), None), ending == "rollback"
    return step
