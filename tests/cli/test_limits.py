"""Past a limit the refusal is clear, under a cap on memory. Below it, wide tables give the right answers."""

import gzip
import json
import random

import fastavro
import pytest

CAP = ["--memory-limit", "128MB"]
WIDTH = 100  # wide enough for fields to be found through an index


def doubling_queries(count):
    links = [f"q{i + 1} AS (SELECT * FROM q{i} UNION ALL SELECT * FROM q{i})" for i in range(count)]
    return f"WITH q0 AS (SELECT 1), {', '.join(links)} SELECT count(*) FROM q{count}"


STATEMENTS = {
    "brackets": ("SELECT " + "(" * 100_000 + "1" + ")" * 100_000, "200 levels"),
    "sums": ("SELECT " + "1 + " * 100_000 + "1", "200 levels"),
    "subqueries": ("SELECT * FROM (" * 10_000 + "SELECT 1" + ")" * 10_000, "200 levels"),
    "types": ("CREATE TABLE db.t (a " + "ARRAY<" * 10_000 + "INT" + " >" * 10_000 + ")", "levels deep"),
    "name": ("SELECT " + "a." * 100_000 + "a", "200 parts"),
    "between": ("SELECT " + "(" * 60 + "true" + " BETWEEN false AND true)" * 60, "too many times"),
    "terms": ("SELECT id FROM range(1) WHERE " + "id = 1 OR " * 90_000 + "false", "250000 parts"),
    "named queries": (doubling_queries(60), "more than 10000 times"),
    "precision": ("CREATE TABLE db.t (a DECIMAL(39, 0))", "1 to 38"),
    "value": ("SELECT repeat('ab', 2000000000)", "2 GB"),
}


@pytest.mark.parametrize("case", STATEMENTS)
def test_a_statement_past_a_limit_is_refused(calve, case):
    text, cause = STATEMENTS[case]
    assert cause in calve.fails("--memory-limit", "256MB", "sql", stdin=text)


FILES = {
    "wide.csv": (",".join(f"c{i}" for i in range(10_001)) + "\n", "more than 10000 columns"),
    "wide.jsonl": (json.dumps({f"c{i}": 1 for i in range(10_001)}), "more than 10000 different keys"),
    "deep.jsonl": ('{"a":' + "[" * 100_000 + "]" * 100_000 + "}", "more than 90 deep"),
}


@pytest.mark.parametrize("name", FILES)
def test_a_file_past_a_limit_is_refused(calve, name):
    text, cause = FILES[name]
    message = calve.fails(*CAP, "import", "db.t", calve.write(name, text))
    assert cause in message and name in message


@pytest.mark.parametrize("delimiter, inside", [(",", ";"), (";", ","), ("\t", "|")])
def test_a_cell_full_of_another_delimiter_is_one_cell(calve, delimiter, inside):
    text = f"x{inside}" * 20_000
    calve.run(
        "import", "db.t", calve.write("a.csv", f'id{delimiter}s\n1{delimiter}"{text}"\n2{delimiter}b\n')
    )
    assert calve.column("SELECT s FROM db.t ORDER BY id") == [text, "b"]


def varint(number):
    number <<= 1
    groups = [number >> shift & 0x7F for shift in range(0, max(number.bit_length(), 1), 7)]
    return bytes([group | 0x80 for group in groups[:-1]] + groups[-1:])


def avro_header(pairs):
    texts = [text.encode() for pair in pairs for text in pair]
    return b"Obj\1" + varint(len(pairs)) + b"".join(varint(len(t)) + t for t in texts) + bytes(17)


def repeated_enum():
    enum = {"type": "enum", "name": "e", "symbols": [f"s{i}" for i in range(20_000)]}
    fields = [{"name": f"f{i}", "type": "e" if i else enum} for i in range(20_000)]
    return [("avro.schema", json.dumps({"type": "record", "name": "r", "fields": fields}))]


@pytest.mark.parametrize(
    "pairs, cause",
    [
        (lambda: [(f"k{i}", "") for i in range(10_001)], "more than 10000 keys"),
        (repeated_enum, "more than 262144"),
    ],
    ids=["keys", "symbols"],
)
def test_an_avro_header_past_a_limit_is_refused(calve, pairs, cause):
    calve.sql("CREATE TABLE db.t AS SELECT 1 AS id")
    (manifest_list,) = calve.warehouse.glob("db/t/metadata/snap-*.avro")
    manifest_list.write_bytes(avro_header(pairs()))
    message = calve.fails(*CAP, "sql", "SELECT * FROM db.t")
    assert cause in message and manifest_list.name in message


@pytest.mark.parametrize("item", ["0", "{}", '""'])
def test_metadata_that_would_outgrow_the_memory_limit_is_not_parsed(calve, item):
    """A few kilobytes unzip to 20 MB, of which the JSON library would make a tree of up to a gigabyte."""
    path = calve.cwd / "v1.gz.metadata.json"
    path.write_bytes(gzip.compress(("[" + f"{item}," * 7_000_000 + "0]").encode(), 1))
    message = calve.fails(*CAP, "sql", f"SELECT * FROM '{path}'")
    assert "memory" in message and path.name in message


def test_the_columns_of_a_wide_table_are_found_in_any_order_and_case(calve):
    names = [f"Col{i}" for i in range(WIDTH)]
    calve.sql(f"CREATE TABLE db.t ({' INT, '.join(names)} INT, s STRUCT<{' INT, '.join(names)} INT>)")
    calve.sql("ALTER TABLE db.t ALTER COLUMN Col70 FIRST; ALTER TABLE db.t DROP COLUMN Col3")
    row = {name: i for i, name in enumerate(names) if name != "Col3"}
    shuffled = dict(random.Random(1).sample(list(row.items()), len(row)))
    calve.run("import", "db.t", calve.write_jsonl("a.jsonl", [shuffled | {"s": shuffled}]))
    calve.sql("UPDATE db.t SET col5 = s.COL6 + COL70, s.col7 = 0")
    row["Col5"] = 76

    listed = ", ".join(f"{name.upper()} AS {name}" for name in shuffled)
    assert calve.sql(f"SELECT {listed} FROM db.t GROUP BY {', '.join(row)}") == [row]
    assert calve.sql(f"SELECT {', '.join(f'max({name}) AS {name}' for name in row)} FROM db.t") == [row]
    assert calve.sql("SELECT s.col7 AS a, s.col8 AS b FROM db.t WHERE s.Col99 = 99") == [{"a": 0, "b": 8}]
    assert "no column Col3" in calve.fails("sql", "SELECT Col3 FROM db.t")
    assert "ambiguous" in calve.fails("sql", "SELECT Col9 FROM (SELECT *, 1 AS Col9 FROM db.t)")
    assert "named twice" in calve.fails("sql", f"CREATE TABLE db.u ({' INT, '.join(names)} INT, col9 INT)")


def test_one_statement_adds_or_drops_many_columns_in_one_schema(calve, pyiceberg):
    mapping = json.dumps([{"field-id": 1, "names": ["id"]}])
    calve.sql(f"CREATE TABLE db.t (id INT) TBLPROPERTIES ('schema.name-mapping.default' = '{mapping}')")
    calve.sql("ALTER TABLE db.t ADD COLUMNS (s STRUCT<x: INT>, s.y INT, a INT FIRST, b INT AFTER a, c INT)")
    calve.sql("ALTER TABLE db.t DROP COLUMNS IF EXISTS (s.x, c, absent, c)")
    assert "already exists" in calve.fails("sql", "ALTER TABLE db.t ADD COLUMNS (d INT, D INT)")

    table = pyiceberg.table("db.t")
    assert len(table.schemas()) == 3 and table.metadata.last_column_id == 7
    fields = [(field.name, field.field_id) for field in table.schema().fields]
    assert fields == [("a", 5), ("b", 6), ("id", 1), ("s", 2)]
    assert table.schema().find_field("s.y").field_id == 4
    assert [field.names[0] for field in table.name_mapping()] == ["id", "s", "a", "b", "c"]


def test_metrics_are_read_in_whatever_order_a_manifest_lists_them(calve):
    calve.sql(
        f"CREATE TABLE db.t AS SELECT {', '.join(f'id + {i} AS c{i}' for i in range(WIDTH))} FROM range(2)"
    )
    query = "SELECT column_sizes, value_counts, lower_bounds, upper_bounds FROM db.t.files"
    before = calve.sql(query)
    (manifest,) = calve.warehouse.glob("db/t/metadata/*-m0.avro")
    with manifest.open("rb") as file:
        reader = fastavro.reader(file)
        (entry,), schema = list(reader), json.loads(reader.metadata["avro.schema"])
    shuffle = random.Random(1).shuffle
    for name in before[0]:
        shuffle(entry["data_file"][name])
    entry["data_file"]["column_sizes"] *= 2
    with manifest.open("wb") as file:
        fastavro.writer(file, schema, [entry])
    assert len(before[0]["lower_bounds"]) == WIDTH and calve.sql(query) == before


def test_a_long_list_of_mixed_kinds_is_still_looked_up(calve):
    """As one equality each, these would pass the limit on an expression's parts."""
    calve.sql("CREATE TABLE db.t AS SELECT CAST(id AS STRING) AS s, '7' AS other FROM range(10)")
    items = ", ".join(f"{2 * i}, {2 * i}.5" for i in range(40_000))
    found = calve.run("--format", "csv", "sql", stdin=f"SELECT s FROM db.t WHERE s IN (other, {items}, 1.0)")
    assert found.stdout.split() == ["s", "0", "1", "2", "4", "6", "7", "8"]
