"""The steps that change the table around its rows. One that cannot apply just now gives None."""

from random import Random

from sim.model import Model, Path, Ref, Snapshot, Term
from sim.step import TABLE, Step
from sim.values import DOMAINS, FLOATING, ID, LIST, MAP, PROMOTIONS, STRUCT, Column, draw, literal

MODES = ["copy-on-write", "merge-on-read"]
PROPERTIES = {
    "write.delete.mode": MODES,
    "write.update.mode": MODES,
    "write.merge.mode": MODES,
    "write.format.default": ["parquet", "parquet", "avro"],
    "write.parquet.compression-codec": ["zstd", "snappy", "gzip", "uncompressed"],
    "write.parquet.page-row-limit": ["1", "2", "5"],
    "write.parquet.row-group-size-bytes": ["100", "1000"],
    "write.parquet.dict-size-bytes": ["64", "2097152"],
    "write.metadata.metrics.default": ["none", "counts", "truncate(1)", "full"],
    "write.delete.granularity": ["file", "partition"],
    "commit.manifest.min-count-to-merge": ["2", "4"],
}
TIMES = ["years({})", "months({})", "days({})"]
TRANSFORMS = {
    "INT": ["bucket(3, {})", "truncate(10, {})"],
    "BIGINT": ["bucket(3, {})", "truncate(10, {})"],
    "DECIMAL(9, 2)": ["bucket(3, {})", "truncate(10, {})"],
    "DECIMAL(20, 2)": ["bucket(3, {})", "truncate(10, {})"],
    "STRING": ["bucket(3, {})", "truncate(1, {})"],
    "BINARY": ["bucket(3, {})"],
    "DATE": ["bucket(3, {})", *TIMES],
    "TIMESTAMP": ["bucket(3, {})", "hours({})", *TIMES],
    "TIMESTAMP_NTZ": ["hours({})", *TIMES],
}


def _alter(text: str, suits_spark: bool = True) -> Step:
    return Step.sql(f"ALTER TABLE {TABLE} {text}", suits_spark=suits_spark)


def _new_column(rng: Random, model: Model, depth: int = 0) -> Column:
    """A dropped column's name comes back, with a new id."""
    model.last_column_id += 1
    name = model.free_names.pop() if model.free_names else f"c{model.last_column_id}"
    kind = rng.choice([*DOMAINS, "INT", "STRING", "FLOAT", LIST, MAP] + [STRUCT] * (3 - depth * 2))
    column = Column(model.last_column_id, name, kind, [])
    column.fields = [_new_column(rng, model, depth + 1) for _ in range(2 if kind == STRUCT else 0)]
    return column


def _siblings(model: Model, path: Path) -> list[Column]:
    return path.steps[-2].fields if len(path.steps) > 1 else model.columns


def _new_term(rng: Random, model: Model, taken: list[Term]) -> Term | None:
    paths = [path for path in model.primitives() if all(term.source != path.leaf.id for term in taken)]
    if model.with_spark:
        paths = [path for path in paths if path.leaf.kind not in FLOATING and len(path.steps) == 1]
    if not paths:
        return None
    column = rng.choice(paths).leaf
    model.laid_out_by.add(column.id)
    return Term(column.id, rng.choice(["{}", *TRANSFORMS.get(column.kind, [])]))


def _term_sql(model: Model, term: Term) -> str:
    return term.transform.format(model.path(term.source).name)


def _properties(rng: Random, share: float) -> list[str]:
    return [f"'{key}'='{rng.choice(values)}'" for key, values in PROPERTIES.items() if rng.random() < share]


def create(rng: Random, model: Model) -> Step:
    model.version, model.last_column_id = rng.choice([1, 2, 2, 2, 3, 3, 3][model.with_spark :]), ID
    model.columns = [Column(ID, "id", rng.choice(["INT", "BIGINT"]), [], required=rng.random() < 0.3)]
    model.columns += [_new_column(rng, model) for _ in range(rng.randint(1, 4))]
    for _ in range(rng.choice([0, 0, 1, 1, 2])):
        model.spec += filter(None, [_new_term(rng, model, model.spec)])
    columns = ", ".join(f"{c.name} {c.type}{' NOT NULL' * c.required}" for c in model.columns)
    terms = ", ".join(_term_sql(model, term) for term in model.spec)
    properties = ", ".join([f"'format-version'='{model.version}'", *_properties(rng, 0.7)])
    layout = f" PARTITIONED BY ({terms})" if terms else ""
    return Step.sql(f"CREATE TABLE {TABLE} ({columns}) USING iceberg{layout} TBLPROPERTIES ({properties})")


def set_properties(rng: Random, _: Model) -> Step | None:
    chosen = _properties(rng, 0.3)
    return _alter(f"SET TBLPROPERTIES ({', '.join(chosen)})") if chosen else None


def upgrade(rng: Random, model: Model) -> Step | None:
    if model.version == 3:
        return None
    model.version = rng.randint(model.version + 1, 3)
    return _alter(f"SET TBLPROPERTIES ('format-version'='{model.version}')")


def add_column(rng: Random, model: Model) -> Step | None:
    parent = rng.choice([None, *(path for path in model.paths() if path.leaf.kind == STRUCT)])
    column = _new_column(rng, model, depth=1)
    text = f"{f'{parent.name}.' if parent else ''}{column.name} {column.type}"
    if model.version == 3 and not parent and column.is_primitive and not model.with_spark:
        column.default = draw(rng, column, 0.4) if column.kind not in FLOATING else None
        text += "" if column.default is None else f" DEFAULT {literal(column, column.default)}"
    (parent.leaf.fields if parent else model.columns).append(column)
    return _alter(f"ADD COLUMNS ({text})")


def drop_column(rng: Random, model: Model) -> Step | None:
    """It prefers a column that old files still depend on, as a key or a partition's source."""
    once_used = model.keyed_by | model.laid_out_by
    needed = {ID, *(term.source for term in model.spec)} | (once_used if model.with_spark else set())
    needed = {step.id for path in model.paths() if path.leaf.id in needed for step in path.steps}
    paths = [path for path in model.paths() if path.leaf.id not in needed and len(_siblings(model, path)) > 1]
    if not paths:
        return None
    path = rng.choice([path for path in paths if path.leaf.id in once_used] or paths)
    _siblings(model, path).remove(path.leaf)
    model.free_names.append(path.leaf.name)
    step = _alter(f"DROP COLUMN {path.name}")
    step.refusal = "cannot drop" if model.laid_out_by else None
    return step


def rename_column(rng: Random, model: Model) -> Step | None:
    path = rng.choice(model.paths())
    old_name = path.name
    path.leaf.name += "x"
    return _alter(f"RENAME COLUMN {old_name} TO {path.leaf.name}")


def move_column(rng: Random, model: Model) -> Step | None:
    path = rng.choice(model.paths())
    siblings = _siblings(model, path)
    siblings.insert(0, siblings.pop(siblings.index(path.leaf)))
    return _alter(f"ALTER COLUMN {path.name} FIRST")


def promote_column(rng: Random, model: Model) -> Step | None:
    paths = [path for path in model.paths() if path.leaf.kind in PROMOTIONS]
    if not paths:
        return None
    path = rng.choice(paths)
    path.leaf.kind = PROMOTIONS[path.leaf.kind]
    return _alter(f"ALTER COLUMN {path.name} TYPE {path.leaf.kind}")


def repartition(rng: Random, model: Model) -> Step | None:
    model.has_old_specs = True
    if model.spec and (len(model.spec) == 2 or rng.random() < 0.5):
        term = model.spec.pop(rng.randrange(len(model.spec)))
        return _alter(f"DROP PARTITION FIELD {_term_sql(model, term)}")
    added = _new_term(rng, model, model.spec)
    model.spec += filter(None, [added])
    return _alter(f"ADD PARTITION FIELD {_term_sql(model, added)}") if added else None


def reorder(rng: Random, model: Model) -> Step | None:
    term = _new_term(rng, model, []) if rng.random() < 0.8 else None
    way = rng.choice(["", " DESC", " NULLS LAST"])
    return _alter(f"WRITE ORDERED BY {_term_sql(model, term)}{way}" if term else "WRITE UNORDERED")


def _move(step: Step, model: Model, name: str, to: Snapshot, is_tag: bool = False) -> Step:
    model.refs[name] = Ref(list(to.records), to, is_tag)
    step.moves = {name: to.id}
    return step


def _retained(model: Model, ref: Ref) -> list[Snapshot]:
    """Its ancestors, newest first, as far as they can be followed."""
    ancestry = list(ref.head.ancestry()) if ref.head else []
    return ancestry[:1] if model.has_expired else ancestry


def change_refs(rng: Random, model: Model) -> Step | None:
    name, ancestry = rng.choice(["dev", "dev", "fix", "v1"]), _retained(model, model.refs["main"])
    kind = "TAG" if name == "v1" else "BRANCH"
    if name in model.refs and rng.random() < 0.5:
        del model.refs[name]
        return _alter(f"DROP {kind} {name}")
    if not ancestry:
        return None
    to = rng.choice([ancestry[0], rng.choice(ancestry)])
    return _move(
        _alter(f"CREATE OR REPLACE {kind} {name} AS OF VERSION {to.id}"), model, name, to, kind == "TAG"
    )


def fast_forward(_: Random, model: Model) -> Step | None:
    main = model.refs["main"].head
    for name, ref in model.refs.items():
        if main and ref.head and main.id in [snapshot.id for snapshot in _retained(model, ref)[1:]]:
            return _move(Step(["fast-forward", TABLE, "--to", name]), model, "main", ref.head)
    return None


def rollback(rng: Random, model: Model) -> Step | None:
    ancestors = _retained(model, model.refs["main"])[1:4]
    if not ancestors:
        return None
    to = rng.choice(ancestors)
    model.rolled_back_to.add(to.id)
    return _move(Step(["rollback", TABLE, "--to", to.id]), model, "main", to)
