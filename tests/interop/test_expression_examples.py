"""The examples that the unit tests hold Calve's expressions to are Spark's answers."""

import json
import re
from pathlib import Path

from peers.bridge import JavaError

EXAMPLES = Path(__file__).parents[1] / "unit" / "expr_constants.inc"
INFIX = {"and", "or", "div", "=", "<>", "<", "<=", ">", ">=", "<=>", "+", "-", "*", "/", "%"}
TYPES = {"timestamptz": "timestamp", "timestamp": "timestamp_ntz"}


def to_sql(prefix_notation):
    tokens = iter(re.findall(r"'[^']*'|[()]|[^\s()]+", prefix_notation))

    def form(token):
        if token != "(":
            return token.replace("\\", "\\\\")
        head = next(tokens)
        args = [form(t) for t in iter(tokens.__next__, ")")]
        if head in ("cast", "try"):
            kind = re.sub(r":(.*)", r"(\1)", TYPES.get(args[1], args[1]))
            return f"{'try_cast' if head == 'try' else 'cast'}({args[0]} AS {kind})"
        if head == "in":
            return f"({args[0]} IN ({', '.join(args[1:])}))"
        if head == "like":
            return f"({args[0]} LIKE {' ESCAPE '.join(args[1:])})"
        if head == "case":
            return f"CASE WHEN {args[0]} THEN {' ELSE '.join(args[1:])} END"
        if head in INFIX and len(args) > 1:
            return "(" + f" {head} ".join(args) + ")"
        return f"({head}({', '.join(args)}))"

    return form(next(tokens))


def spark_answer(spark, prefix_notation):
    """The value as a string, or None if Spark refuses the expression."""
    try:
        (row,) = spark.sql(f"SELECT coalesce(cast({to_sql(prefix_notation)} AS string), 'NULL') AS v")
    except JavaError as error:
        assert "PARSE_SYNTAX_ERROR" not in str(error), prefix_notation
        return None
    return row["v"]


def test_spark_gives_the_values_and_errors_of_the_unit_tests(spark):
    lines = re.findall(r"^\{(.*)\},$", EXAMPLES.read_text(), re.MULTILINE)
    examples = dict(json.loads(f"[{line}]") for line in lines)
    assert len(examples) > 150
    wanted = {text: None if value.startswith("!") else value for text, value in examples.items()}
    assert {text: spark_answer(spark, text) for text in examples} == wanted
