"""Every Parquet file of the shared data imports with pyarrow's values, for Calve and for Java."""

import re

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from peers.places import DATA
from peers.spelling import arrow_rows, assert_same_rows

FILES = sorted(DATA.glob("parquet/*.parquet"))
CORRUPT = [path for path in FILES if "corrupt-checksum" in path.name]
# These hold a type that Iceberg lacks. The right values will do, and so will a refusal that names the cause.
MAY_BE_REFUSED = {
    "byte_stream_split_extended.gzip": "float16",
    "float16_nonzeros_and_nans": "float16",
    "float16_zeros_and_nans": "float16",
    "floating_orders_nan_count": "float16",
    "incorrect_map_schema": "key",
    "map_no_value": "value",
    "null_list": "null|unknown",
    "unknown-logical-type": "logical type",
}


def as_imported(kind):
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(as_imported(field.type)) for field in kind])
    return pa.decimal128(20, 0) if kind == pa.uint64() else kind


def expected_rows(path, spark):
    if path.stem == "int96_from_spark":  # pyarrow overflows on its value in the year 290000
        spark.sql(f"CREATE TEMPORARY VIEW file USING parquet OPTIONS (path '{path}')")
        return spark.sql("SELECT * FROM file")
    if path.stem == "incorrect_map_schema":  # pyarrow refuses its optional map key
        return arrow_rows(duckdb.execute("FROM read_parquet(?)", [str(path)]).to_arrow_table())
    file = pq.ParquetFile(path, coerce_int96_timestamp_unit="us")
    table = file.read()
    # Iceberg reads INT96 as an instant.
    instants = {column.path for column in file.schema if column.physical_type == "INT96"}
    types = [pa.timestamp("us", "UTC") if f.name in instants else as_imported(f.type) for f in table.schema]
    return arrow_rows(table.cast(pa.schema(zip(table.column_names, types, strict=True))))


@pytest.mark.parametrize("path", [path for path in FILES if path not in CORRUPT], ids=lambda path: path.stem)
def test_a_file_imports_with_pyarrows_values(java, spark, calve, path):
    expected = expected_rows(path, spark)
    result = calve.attempt("import", "db.t", path)
    if result.returncode == 1 and path.stem in MAY_BE_REFUSED:
        assert path.name in result.stderr
        assert re.search(MAY_BE_REFUSED[path.stem], result.stderr.replace(path.name, ""), re.IGNORECASE)
        return
    assert result.returncode == 0, str(result)
    assert_same_rows(calve.sql("SELECT * FROM db.t"), expected)
    assert_same_rows(java.rows("db.t"), expected)


@pytest.mark.parametrize("path", CORRUPT, ids=lambda path: path.stem)
def test_a_page_that_fails_its_checksum_is_refused(calve, path):
    message = calve.fails("import", "db.t", path)
    assert path.name in message
    assert re.search("checksum|crc", message.replace(path.name, ""), re.IGNORECASE)
    assert not list(calve.warehouse.rglob("*.parquet"))
    assert "db.t" in calve.fails("sql", "SELECT * FROM db.t")
