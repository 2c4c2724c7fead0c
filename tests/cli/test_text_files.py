"""CSV and JSON files give the same rows however they were saved, and what has two readings is refused."""

import csv
import gzip
import io
import json
import random
from decimal import Decimal

import duckdb
import pyarrow
import pytest

from peers.spelling import arrow_rows

CLEAN = (
    "id,code,full_name,price,day\n"
    "1,007,Zoë Müller,1234.5,2025-03-04\n"
    '2000,012,"Ng, ""Al""",-0.25,2025-04-25\n'
    "3,345,,20,2024-02-29\n"
)
ROWS = [
    {"id": 1, "code": "007", "full_name": "Zoë Müller", "price": 1234.5, "day": "2025-03-04"},
    {"id": 2000, "code": "012", "full_name": 'Ng, "Al"', "price": -0.25, "day": "2025-04-25"},
    {"id": 3, "code": "345", "full_name": None, "price": 20.0, "day": "2024-02-29"},
]
CELLS = list(csv.reader(io.StringIO(CLEAN)))
JSON_LINES = "".join(json.dumps(row) + "\n" for row in ROWS)
TABLE = "CREATE TABLE db.t (id BIGINT, code STRING, full_name STRING, price DOUBLE, day DATE)"


def written(cells=CELLS, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(cells)
    return text.getvalue()


def with_column(index, values, **dialect):
    rows = [[*row[:index], value, *row[index + 1 :]] for row, value in zip(CELLS[1:], values, strict=True)]
    return written([CELLS[0], *rows], **dialect)


SAVED = {
    "clean": CLEAN,
    "bom": "\ufeff" + CLEAN,
    "utf16": CLEAN.encode("utf-16"),
    "utf16be_unmarked": CLEAN.encode("utf-16-be"),
    "windows1252": CLEAN.encode("cp1252"),
    "gzip_in_two_members": gzip.compress(CLEAN[:40].encode()) + gzip.compress(CLEAN[40:].encode()),
    "crlf": written(),
    "cr": written(lineterminator="\r"),
    "no_last_newline": CLEAN.rstrip(),
    "tabs": written(delimiter="\t"),
    "excel_hint": "sep=|\n" + written(delimiter="|"),
    "all_quoted": written(quoting=csv.QUOTE_ALL),
    "decimal_commas": with_column(3, ["1.234,5", "-0,25", "20"], delimiter=";"),
    "thousands": with_column(3, ["1,234.50", "\u22120.25", " 20 "]),
    "title": "Orders, by day\n\n" + CLEAN,
    "padded_title": "Orders,,,,\nExported:,2025-05-01,,,\n" + CLEAN,
    "blank_rows": "\n" + CLEAN.replace("\n", "\n,,,,\n\n"),
    "empty_columns": written([["", *row, "", ""] for row in CELLS]),
    "trailing_delimiters": written([CELLS[0], *([*row, ""] for row in CELLS[1:])]),
    "codes_as_formulas": CLEAN.replace("007", '="007"'),
    "day_first": with_column(4, ["04.03.2025", "25.04.2025", "29.02.2024"]),
    "month_first": with_column(4, ["3/4/2025", "4/25/2025", "2/29/2024"]),
    "month_names": with_column(4, ["4 Mar 2025", "April 25th, 2025", "29-FEB-2024"]),
    "json_lines": JSON_LINES,
    "json_array": json.dumps(ROWS, indent=2),
    "json_utf16_crlf": JSON_LINES.replace("\n", "\r\n\r\n").encode("utf-16"),
    "json_day_first": JSON_LINES.replace("2025-03-04", "04/03/2025").replace("2025-04-25", "25/04/2025"),
}


def save(calve, content, name="f.txt"):
    (calve.cwd / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


def read(calve, content, options=""):
    return calve.sql(f"SELECT * FROM read_file('{save(calve, content)}'{options})")


def values(calve, content, options=""):
    return [value for row in read(calve, content, options) for value in row.values()]


@pytest.mark.parametrize("way", SAVED)
def test_a_file_gives_the_same_rows_however_it_was_saved(calve, way):
    name = save(calve, SAVED[way])
    file = f"SELECT * FROM read_file('{name}')"
    assert calve.sql(f"{file}; {TABLE}; INSERT INTO db.t {file}")[:3] == ROWS
    assert calve.sql("SELECT * FROM db.t") == ROWS


def test_json_keys_match_the_table_in_any_spelling_from_row_to_row(calve):
    calve.sql("CREATE TABLE db.t (order_id INT, full_name STRING, day INT)")
    rows = [
        {"orderId": 1, "fullName": "a", "DAY": 1},
        {"orderId": 2, "Full Name": "b", "day": 2},
        {"DAY": 3, "fullName": "c", "ORDER-ID": 3},
    ]
    calve.run("import", "db.t", calve.write_jsonl("a.jsonl", rows))
    assert calve.sql("SELECT * FROM db.t") == [
        {"order_id": n, "full_name": name, "day": n} for n, name in enumerate("abc", 1)
    ]


def test_headers_match_the_table_in_any_case_spacing_and_order(calve):
    calve.sql(TABLE)
    header = ["ID", " Code", "Full Name", "PRICE", "Day"]
    calve.run("import", "db.t", save(calve, written([row[::-1] for row in [header, *CELLS[1:]]])))
    assert calve.sql("SELECT * FROM db.t") == ROWS


@pytest.mark.parametrize(
    ("content", "said", "option", "settled"),
    [
        ("a,d\nx,03/04/2025\n", "line 2, column 'd'", "date_format => 'dmy'", ["x", "2025-04-03"]),
        ("a,d\nx,03/04/2025\n", "line 2, column 'd'", "date_format => 'MM/dd/yyyy'", ["x", "2025-03-04"]),
        ("a,d\nx,25/04/25\n", "line 2, column 'd'", "date_format => 'dmy'", ["x", "2025-04-25"]),
        ('{"d":"03/04/2025"}', "line 1, column 'd'", "date_format => 'mdy'", ["2025-03-04"]),
        ("a;n\nx;1.234\n", "line 2, column 'n'", "decimal => 'comma'", ["x", 1234]),
        ("a;n\n1,5;1.234\n", "line 2, column 'n'", "decimal => 'comma'", [1.5, 1234]),
        ('a,n\nx,"1,234"\n', "line 2, column 'n'", "decimal => 'point'", ["x", 1234]),
        ('a,n\nx,"1,2"\n', "line 2, column 'n'", "types => 'n=string'", ["x", "1,2"]),
        ("a,n\nx,555 123 456\n", "line 2, column 'n'", "types => 'n=string'", ["x", "555 123 456"]),
        ('a,n\n"x\ny",1\nz,N/A\n', "line 4, column 'n'", "null => 'N/A'", ["x\ny", 1, "z", None]),
        ("a,b;c\nx,y;z\n", "line 1", "delimiter => ';'", ["x,y", "z"]),
        ("17\n18\n", "line 1, column 1", "columns => 'id'", [17, 18]),
        ("tags\na;b\nc;d\n", "line 1", "header => 1", ["a;b", "c;d"]),
        ("Leavers\n\nname\nann\n", "line 1", "header => 3", ["ann"]),
        ("a,n\nx,1\nTotal,1\n\n", "line 3", "skip_footer => 1", ["x", 1]),
        ("a,b\nx,y\na,b\n", "line 3", "header => 1", ["x", "y", "a", "b"]),
        ('a,b\n"x,y\n', "line 2", "quote => 'none'", ['"x', "y"]),
        ("a\n\u00e9\n".encode() + b"\xe9\n", "line 3", "encoding => 'latin1'", ["Ã©", "é"]),
    ],
)
def test_an_ambiguous_file_names_the_place_and_the_option_that_settles_it(
    calve, content, said, option, settled
):
    message = calve.fails("sql", f"SELECT * FROM read_file('{save(calve, content)}')")
    assert f"f.txt: {said}" in message
    assert "--" + option.split()[0].replace("_", "-") in message
    assert values(calve, content, ", " + option) == settled


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ("id\n2\n1.000\n", "line 3, column 'id': '1.000' is ambiguous"),
        ("id\n1.23457E+12\n", "lost digits"),
        ("id\n9007199254740992.0\n", "lost digits"),
        ("id\n1.5\n", "without rounding"),
        ("id\n9223372036854775808\n", "without rounding"),
        ("id\n1\nNULL\n", "--null 'NULL'"),
        ("id,x\n1,a\n2\n", "line 3"),
        ("id,x\n1,a\n2,b,c\n", "line 3"),
        ("id,ID\n1,2\n", "two columns"),
        ('{"id":1}\n{"idd":2}\n', "line 2, column 'id': the row lacks this key"),
        ('{"id":1,"id":2}\n', "twice"),
        ('{"id":1}\n{"id":2', "line 2: the JSON is cut short"),
        ('[{"id":1},\n{"id":2}', "line 2: the JSON is cut short"),
        ('{"id":1,"s":"\\ud800"}', "surrogates"),
        ('{"id":1,"s":' + "[" * 5000, "deep"),
        (gzip.compress(b"id\n1\n2\n")[:-5], "cut short"),
        (b"PK\3\4 and so on", "workbook"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_doubtful_key_deletes_nothing(calve, content, said):
    calve.sql("CREATE TABLE db.t AS SELECT * FROM VALUES (1L), (2L), (1000L), (NULL) AS t(id)")
    message = calve.fails("delete-keys", "db.t", save(calve, content), "--key", "id")
    assert "f.txt" in message
    assert said in message
    assert calve.column("SELECT id FROM db.t") == [1, 2, 1000, None]


def test_blank_rows_are_not_null_keys_and_codes_are_not_numbers(calve):
    calve.sql("CREATE TABLE db.t AS SELECT * FROM VALUES ('7'), ('007'), ('NA'), (''), (NULL) AS t(code)")
    calve.run("delete-keys", "db.t", "-", "--key", "code", stdin="Leavers\n\nCode\n007\n\nNA\n\n")
    assert calve.column("SELECT code FROM db.t") == ["7", "", None]


def test_what_is_left_out_or_read_as_text_is_told_once(calve):
    said = calve.run("import", "db.t", save(calve, "Title\n\nid,n\n1,(3.75)\n,\n2,4\n")).stderr
    assert [said.count(part) for part in ("header is on line 3", "such as line 5", "value of 'n'")] == [
        1,
        1,
        1,
    ]
    assert calve.column("SELECT n FROM db.t") == ["(3.75)", "4"]


def test_an_empty_csv_file_is_refused(calve):
    calve.sql(TABLE)
    assert "empty" in calve.fails("import", "db.t", save(calve, "", "f.csv"))


def test_inference_keeps_every_digit(calve):
    numbers = {
        "long": ("9007199254740993", 9007199254740993),
        "huge": ("18446744073709551616", "18446744073709551616"),
        "exact": ("1234567890123456.78", "1234567890123456.78"),
        "double": ("0.30000000000000004", 0.30000000000000004),
        "tiny": ("5e-324", 5e-324),
    }
    expected = [{name: value for name, (_, value) in numbers.items()}]
    assert (
        read(calve, "{" + ",".join(f'"{name}":{text}' for name, (text, _) in numbers.items()) + "}")
        == expected
    )
    assert read(calve, written([list(numbers), [text for text, _ in numbers.values()]])) == expected
    assert values(calve, "a,b,c,d\n+4930123,12E3,1.2.24,1:30\n") == ["+4930123", "12E3", "1.2.24", "1:30"]


def test_the_last_row_of_a_long_file_counts_for_its_types(calve):
    save(calve, "n,code,day\n" + "1,7,03/04/2025\n" * 9000 + "0.5,07,13/04/2025\n", "f.csv")
    query = "SELECT sum(n) AS n, min(code) AS code, min(day) AS day FROM 'f.csv'"
    assert calve.sql(query, "--memory-limit", "4MB") == [{"n": 9000.5, "code": "07", "day": "2025-04-03"}]


def test_nested_json_becomes_structs_lists_and_maps(calve, pyiceberg):
    rows = [{"p": {"x": i}, "l": [[i], []], "m": {f"k{i}": i}} for i in range(300)]
    calve.run("import", "db.t", calve.write_jsonl("f.jsonl", rows))
    kinds = [type(field.field_type).__name__ for field in pyiceberg.table("db.t").schema().fields]
    assert kinds == ["StructType", "ListType", "MapType"]
    assert pyiceberg.rows("db.t") == rows


def test_a_timestamp_without_an_offset_is_in_the_session_zone(calve):
    save(calve, "at\n2025-07-01 3:05 PM\n2025-07-01T15:05:00Z\n", "f.csv")
    query = "SET TIME ZONE 'Europe/Paris'; SELECT * FROM read_file('f.csv', types => 'at=timestamptz')"
    assert calve.column(query) == ["2025-07-01T13:05:00+00:00", "2025-07-01T15:05:00+00:00"]


@pytest.mark.parametrize("form", [("jsonl",), ("json",), ("csv", "--raw")], ids=lambda form: form[0])
def test_what_calve_prints_reads_back(calve, form):
    columns = {
        "id INT": "1",
        "l BIGINT": "-9223372036854775808",
        "b BOOLEAN": "true",
        "f FLOAT": "0.1",
        "d DOUBLE": "CAST('-Infinity' AS DOUBLE)",
        "m DECIMAL(9, 3)": "1.250",
        "w DECIMAL(38, 10)": "1234567890123456789012345678.0123456789",
        "day DATE": "DATE '0001-01-01'",
        "at TIMESTAMP": "TIMESTAMP '2025-03-04 05:06:07.000008'",
        "s STRING": "' =a\\r\\n\"b\";N/A '",
        "e STRING": "''",
        "x BINARY": "X'00ff'",
        "p STRUCT<a: DECIMAL(9, 3), b: ARRAY<STRING>>": "named_struct('a', 1.250, 'b', array('x', NULL))",
        "k MAP<INT, DATE>": "map(1, DATE '2025-03-04', 2, NULL)",
    }
    calve.sql(
        f"CREATE TABLE db.a ({', '.join(columns)}); CREATE TABLE db.b ({', '.join(columns)});"
        f"INSERT INTO db.a VALUES ({', '.join(columns.values())}), (2{', NULL' * (len(columns) - 1)})"
    )
    calve.run("import", "db.b", "-", stdin=calve.run("sql", "SELECT * FROM db.a", "--format", *form).stdout)
    assert calve.sql("SELECT * FROM db.b") == calve.sql("SELECT * FROM db.a")


def test_json_becomes_variants_that_duckdb_reads(calve):
    things = [{"b": [1, 300, 2**40, 1.5, None, True], "a": {"z": "é" * 40}}, "s", list(range(300))]
    calve.sql("CREATE TABLE db.t (v VARIANT) TBLPROPERTIES ('format-version' = '3')")
    calve.run("import", "db.t", calve.write_jsonl("f.jsonl", [{"v": thing} for thing in things]))
    assert calve.column("SELECT v FROM db.t") == things
    (file,) = calve.warehouse.rglob("*.parquet")
    theirs = duckdb.execute("SELECT v::JSON FROM read_parquet(?)", [str(file)]).fetchall()
    assert [json.loads(text) for (text,) in theirs] == things


@pytest.mark.parametrize("form", ["csv", "jsonl"])
def test_many_chunks_give_the_rows_that_duckdb_wrote(calve, form):
    chance = random.Random(1)
    pieces = ['"', ",", "\n", "\r\n", "é", "😀", "\\", "}\n{", "x", " ", "words " * 9]
    table = pyarrow.table(
        {
            "id": [chance.randrange(-(2**63), 2**63) >> chance.randrange(64) for _ in range(3000)],
            "text": ["".join(chance.choices(pieces, k=chance.randrange(9))) for _ in range(3000)],
            "real": [
                chance.choice([None, chance.random(), chance.randrange(10**9) / 1000]) for _ in range(3000)
            ],
            "day": pyarrow.array([chance.randrange(-700000, 2900000) for _ in range(3000)], pyarrow.date32()),
        }
    )
    name = f"f.{form}.gz"
    duckdb.from_arrow(table).query("t", f"COPY t TO '{calve.cwd / name}' (FORMAT {form.removesuffix('l')})")
    assert calve.sql(f"SELECT * FROM '{name}'", "--memory-limit", "4MB", "--threads", 3) == arrow_rows(table)


def test_a_file_larger_than_the_memory_limit_streams(calve):
    save(calve, "n,m,pad\n" + f"1,0.01,{'x' * 200}\n" * 60000, "f.csv")
    query = "SELECT sum(m) FROM read_file('f.csv', types => 'm=decimal(9,2)')"
    assert Decimal(calve.column(query, "--memory-limit", "4MB")[0]) == 600


def test_standard_input_can_be_read_twice(calve):
    both = calve.run("--format", "jsonl", "sql", "SELECT * FROM '-'; SELECT * FROM '-'", stdin=CLEAN)
    assert both.rows() == ROWS + ROWS


def test_an_option_that_does_not_apply_is_wrong_usage(calve):
    save(calve, JSON_LINES, "f.jsonl")
    for option in (("--delimiter", ";"), ("--decimal", "x"), ("--types", "nope=int"), ("--encoding", "x")):
        assert option[0] in calve.fails("import", "db.t", "f.jsonl", *option, code=2)
    assert "nope" in calve.fails("sql", "SELECT * FROM read_file('f.jsonl', nope => 1)", code=2)
