"""Columns of every Iceberg type, with rows at their edges, in Calve's jsonl spelling."""

# name: (type, three values). A fourth row is NULL throughout.
PRIMITIVES = {
    "b": ("boolean", [True, False, True]),
    "i": ("int", [-(2**31), 2**31 - 1, -1]),
    "l": ("long", [-(2**63), 2**63 - 1, 2**53 + 1]),
    "f": ("float", [0.1, "NaN", -0.0]),
    "d": ("double", ["-Infinity", 1e300, "NaN"]),
    "d9": ("decimal(9, 2)", ["-9999999.99", "0.00", "1.50"]),
    "d18": ("decimal(18, 0)", ["999999999999999999", "-1", "128"]),
    "d38": ("decimal(38, 10)", ["-" + "9" * 28 + "." + "9" * 10, "0.0000000001", "12.5000000000"]),
    "day": ("date", ["1969-12-31", "9999-12-31", "0001-01-01"]),
    "clock": ("time", ["00:00:00", "23:59:59.999999", "12:00:00.500000"]),
    "ts": ("timestamp", ["1969-12-31T23:59:59.999999", "2024-02-29T00:00:00", "1582-10-10T01:02:03.004000"]),
    "tz": (
        "timestamptz",
        ["1970-01-01T00:00:00+00:00", "2262-04-12T00:00:00.000001+00:00", "1900-01-01T12:00:00+00:00"],
    ),
    "s": ("string", ["", 'a "b"\\\n\t\x01', "żółw \U0001f422" * 3]),
    "u": (
        "uuid",
        [
            "00000000-0000-0000-0000-000000000001",
            "ffffffff-ffff-4fff-8fff-fffffffffffe",
            "7fffffff-0123-4567-89ab-cdef01234567",
        ],
    ),
    "fx": ("fixed[3]", ["000000", "ffffff", "80017f"]),
    "x": ("binary", ["", "ff" * 40, "00c3"]),
}
NESTED = {
    "point": (
        {"x": "int", "in": {"y": "string"}},
        [{"x": 1, "in": {"y": "a"}}, {"x": None, "in": None}, None],
    ),
    "grid": ([["int"]], [[[1, None], [], None], [[2]], []]),
    "people": ([{"name": "string", "tags": ["string"]}], [[{"name": "a", "tags": ["t"]}, None], [], None]),
    "counts": (("string", "long"), [{"a": 1, "": None}, {"b": 2}, {}]),
    "by id": (("int", ["date"]), [{"1": ["2020-01-01"], "-2": None}, {}, {"3": []}]),
}
NANOSECONDS = {
    "ns": (
        "timestamp_ns",
        ["1969-12-31T23:59:59.999999999", "2024-01-01T00:00:00.000000001", "2024-01-01T00:00:00"],
    ),
    "tzns": ("timestamptz_ns", ["2200-01-01T00:00:00.123456789+00:00", None, "1970-01-01T00:00:00+00:00"]),
}


def without(sample, *names):
    return {name: column for name, column in sample.items() if name not in names}


def columns_of(sample):
    return {"id": "int"} | {name: kind for name, (kind, _) in sample.items()}


def rows_of(sample):
    return [{"id": i} | {name: [*values, None][i] for name, (_, values) in sample.items()} for i in range(4)]
