"""Small valid inputs for each target, written by Calve, pyarrow and fastavro."""

import io
import json
import struct
from collections.abc import Iterator
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path
from typing import Any

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq

from peers.command import Calve

Seed = tuple[str, bytes]

WIDE = (
    "id, id % 2 = 0 AS b, CAST(id AS DECIMAL(20, 2)) AS n, id / 3 AS f, nullif(concat('s', id "
    "% 5), 's1') AS s, "
    "array(id, NULL) AS l, map('k', named_struct('a', DATE '2024-01-31')) AS m"
)
STATEMENTS = [
    f"SELECT {WIDE} FROM range(3) ORDER BY 2 DESC NULLS LAST, 1 LIMIT 2 OFFSET 1",
    "WITH w (a) AS (VALUES (1), (2.5)) SELECT a, sum(a), avg(DISTINCT a) FILTER (WHERE a > 1) "
    "FROM w GROUP BY a",
    "SELECT CASE WHEN 'a' LIKE '_%' ESCAPE '!' THEN 1e3 END, X'0aff', -7 DIV 2, 1 NOT IN (2, NULL), '1'::INT",
    "SELECT lpad('é', 4, 'ab'), substring('abc', -2, 1), split_part('a,b', ',', 2), "
    "round(1.25, 1), pmod(-7, 3)",
    "SELECT date_trunc('month', TIMESTAMP '2024-01-31 08:00' + INTERVAL 1 MONTH), make_date(2024, 2, 29), "
    "add_months(DATE '2024-01-31', 13), timestamp_millis(5), element_at(array(1), 1), repeat('a', 2)",
    "INSERT INTO db.t VALUES (1, 'a', NULL), (2, 'a', DATE '2024-01-31'); UPDATE db.t SET id = id * 2 "
    "WHERE id IN (SELECT 1); DELETE FROM db.t t WHERE NOT EXISTS (SELECT 1 FROM range(3) r "
    "WHERE r.id = t.id)",
    "MERGE INTO db.t t USING range(2) r ON t.id = r.id WHEN MATCHED THEN DELETE "
    "WHEN NOT MATCHED THEN INSERT (id) VALUES (r.id); SELECT * FROM db.t.files",
    "CREATE TABLE db.u (a INT NOT NULL, b STRUCT<c: ARRAY<DECIMAL(9, 2)>>) PARTITIONED BY (bucket(4, a))",
    "BEGIN; ALTER TABLE db.t ADD COLUMNS (e INT DEFAULT 1 FIRST); ALTER TABLE db.t WRITE ORDERED BY d DESC; "
    "ALTER TABLE db.t REPLACE PARTITION FIELD s WITH day(d); ASSERT 1 = 1; COMMIT; DESCRIBE db.t",
]
CSV = [
    'id,name,at,price\n1,"a, ""b""\nc",2024-01-31 08:00:00,1.50\n2,,2024-02-29T00:00:00,-3\n',
    "\ufeffa;b;c\r\ntrue;2024-01-31;1e3\r\nfalse;;NaN\r\n",
    'sep=;\nday;sum;code;at\n25.04.2025;1.234,50;="007";3:05 PM\n26.04.2025;7,25;="010";11:00 AM\n',
    "Orders\n\n# a comment\nday|when|n\nApril 25th, 2025|4/25/2025 08:00|1\n4 Mar 2025|4/26/2025 09:30|2\n",
]
JSONL = [
    '{"a":1,"b":{"c":[1.5,null]},"s":"\\u00e9\\ud83d\\ude00\\n"}\n{"a":null,"t":"2024-01-31T08:00:00+01:00"}\n',
    '[{"a":[{"b":true}]},{"a":[]}]',
]


def uncompressed(avro: bytes) -> bytes:
    """So that a mutation changes a value, and does not just break the deflate stream."""
    reader = fastavro.reader(io.BytesIO(avro))
    metadata = {key: value for key, value in reader.metadata.items() if not key.startswith("avro.")}
    out = io.BytesIO()
    fastavro.writer(out, json.loads(reader.metadata["avro.schema"]), list(reader), metadata=metadata)
    return out.getvalue()


def recoded_text() -> Iterator[Seed]:
    for encoding in "utf-16", "cp1252":
        yield "csv", "id,name\n1,é\n".encode(encoding)


def avro_files() -> Iterator[Seed]:
    """What Avro allows and Calve does not write."""
    kinds: list[tuple[Any, Any]] = [
        ({"type": "enum", "name": "e", "symbols": ["a", "b"]}, "b"),
        ({"type": "fixed", "name": "f", "size": 2}, b"ab"),
        (["f", "null"], None),
        ({"type": "map", "values": "float"}, {"k": 1.5}),
        ({"type": "long", "logicalType": "timestamp-millis"}, 5),
        ({"type": "bytes", "logicalType": "decimal", "precision": 5, "scale": 1}, Decimal("1.5")),
    ]
    fields = [{"name": f"c{i}", "type": kind} for i, (kind, _) in enumerate(kinds)]
    row = {f"c{i}": value for i, (_, value) in enumerate(kinds)}
    for codec in "null", "deflate":
        out = io.BytesIO()
        fastavro.writer(out, {"type": "record", "name": "r", "fields": fields}, [row] * 9, codec, 64)
        yield "avro", out.getvalue()


def arrow_files() -> Iterator[Seed]:
    """These have no page checksums to stop a mutation at the door."""
    numbers = range(40)
    columns: list[tuple[Any, list[str]]] = [
        ([None if i % 7 == 0 else i % 9 for i in numbers], ["PLAIN", "DELTA_BINARY_PACKED"]),
        ([f"text {i % 6}" for i in numbers], ["PLAIN", "DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY"]),
        ([i / 3 for i in numbers], ["BYTE_STREAM_SPLIT"]),
        ([i % 3 == 0 for i in numbers], ["PLAIN", "RLE"]),
        ([Decimal(i * 10**20) for i in numbers], []),
        ([datetime(2024, 1, 1, i % 24) for i in numbers], []),
        ([[{"a": date(2024, 1, 1), "b": [i]}] * (i % 3) for i in numbers], []),
    ]
    for values, encodings in columns:
        array = pa.array(values)
        table = pa.table([array], pa.schema([pa.field("c", array.type, metadata={"PARQUET:field_id": "1"})]))
        for encoding in [None, *encodings]:
            for version, codec in ("1.0", "none"), ("2.0", "snappy" if encoding is None else "none"):
                out = io.BytesIO()
                pq.write_table(
                    table,
                    out,
                    compression=codec,
                    use_dictionary=encoding is None,
                    column_encoding=encoding,
                    data_page_version=version,
                    data_page_size=1,
                    write_batch_size=16,
                    write_page_index=version == "2.0",
                    store_schema=False,
                )
                yield "parquet", out.getvalue()
                yield "splice", out.getvalue()


def vectors(puffin: bytes) -> Iterator[Seed]:
    (footer_size,) = struct.unpack("<I", puffin[-12:-8])
    for blob in json.loads(puffin[-12 - footer_size : -12])["blobs"]:
        body = puffin[blob["offset"] + 4 : blob["offset"] + blob["length"] - 4]
        yield "vector", struct.pack("<I", int(blob["properties"]["cardinality"])) + body


def answers(*bodies: Any) -> bytes:
    return b"".join(f"200{body if isinstance(body, str) else json.dumps(body)}\0".encode() for body in bodies)


def rest_answers(metadata: Any) -> Iterator[Seed]:
    config = {"defaults": {"a": "b"}, "overrides": {"prefix": "p"}}
    page = {"identifiers": [{"namespace": ["db"], "name": "t"}]}
    table = {"metadata-location": "s3://bucket/t/metadata/1.json", "metadata": metadata, "config": {"a": "b"}}
    spaces = [{"namespaces": [["db"]]}, {"namespaces": []}]
    yield "rest", answers(config, page | {"next-page-token": "x"}, page, table, *spaces)
    yield (
        "rest",
        answers(config) + b'404{"error":{"message":"gone","type":"NoSuchTableException","code":404}}\0',
    )


def s3_answers() -> Iterator[Seed]:
    listed = (
        "<Contents><Key>t/a</Key><Size>5</Size>"
        "<LastModified>2024-01-31T08:00:00.000Z</LastModified></Contents>"
        "<CommonPrefixes><Prefix>t/d/</Prefix></CommonPrefixes><EncodingType>url</EncodingType>"
    )
    more = "<IsTruncated>true</IsTruncated><NextContinuationToken>x</NextContinuationToken>"
    pages = [
        f"<ListBucketResult>{listed}{end}</ListBucketResult>"
        for end in (more, "<IsTruncated>false</IsTruncated>")
    ]
    yield "s3", answers(*pages, "<DeleteResult/>", "")
    refusal = "<Error><Key>t/a</Key><Code>AccessDenied</Code><Message>no</Message></Error>"
    yield "s3", answers(pages[1], f"<DeleteResult>{refusal}</DeleteResult>")
    yield "s3", f"403{refusal}\0".encode()


def table_files(calve: Calve) -> Iterator[Seed]:
    on_read = "'format-version'='3', 'write.delete.mode'='merge-on-read'"
    calve.sql(
        f"CREATE TABLE db.t (id BIGINT, s STRING, d DATE) PARTITIONED BY (s) TBLPROPERTIES ({on_read});"
        "INSERT INTO db.t SELECT id, 'a', DATE '2024-01-31' FROM range(70000);"
        "DELETE FROM db.t WHERE id IN (1, 5, 69000); DELETE FROM db.t WHERE id BETWEEN 100 AND 9000;"
        "DELETE FROM db.t WHERE id % 3 = 0; ALTER TABLE db.t CREATE TAG g;"
        + "".join(
            f"CREATE TABLE wide.{kind} TBLPROPERTIES ('write.format.default'='{kind}', "
            f"'write.{kind}.compression-codec'='uncompressed') AS SELECT {WIDE} FROM range(40);"
            for kind in ("parquet", "avro")
        )
    )
    for path in sorted(calve.warehouse.rglob("*.*")):
        data = path.read_bytes() if path.is_file() else b""
        if path.suffix == ".puffin":
            yield from vectors(data)
        elif path.suffix == ".json":
            metadata = json.loads(data) | {"location": "sim://disk/db/t"}
            yield "metadata", json.dumps(metadata, separators=(",", ":")).encode()
            yield from rest_answers(metadata) if path.name.startswith("00000") else ()
        elif path.suffix == ".avro" and path.parent.name == "metadata" and "wide" not in path.parts:
            yield "manifest-list" if path.name.startswith("snap-") else "manifest", uncompressed(data)
        elif path.parent.name == "data" and path.suffix == ".avro":
            yield "avro", data
        elif path.parent.name == "data" and path.suffix == ".parquet":
            yield from (("parquet", data), ("splice", data))


def write_seeds(calve: Calve, folder: Path) -> None:
    """Fills folder/TARGET/. The command's warehouse must be empty."""
    texts = {"sql": STATEMENTS, "csv": CSV, "jsonl": JSONL}
    seeds = [(target, text.encode()) for target in texts for text in texts[target]]
    seeds += [*arrow_files(), *s3_answers(), *table_files(calve), *recoded_text(), *avro_files()]
    for number, (target, data) in enumerate(seeds):
        (folder / target).mkdir(parents=True, exist_ok=True)
        (folder / target / f"seed-{number}").write_bytes(data)
