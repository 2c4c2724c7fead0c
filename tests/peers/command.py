"""Runs the calve command as a user would, but with none of the user's settings or credentials."""

import json
import os
import shlex
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NoReturn

Row = dict[str, Any]
Argument = str | int | Path

# Sanitizers exit with 1 by default, which would pass for an orderly refusal.
SANITIZERS = {"ASAN_OPTIONS": "exitcode=99", "UBSAN_OPTIONS": "exitcode=99:print_stacktrace=1"}
TIMEOUT_SECONDS = 120


def _not_json(word: str) -> NoReturn:
    raise ValueError(f"a bare {word} is not JSON")


def parse_json(text: str) -> Any:
    return json.loads(text, parse_constant=_not_json)


@dataclass(frozen=True)
class Result:
    args: list[str]
    returncode: int
    stdout: str
    stderr: str

    def rows(self) -> list[Row]:
        # Not splitlines(), which also splits at separators that JSON strings may hold.
        return [parse_json(line) for line in self.stdout.split("\n") if line]

    def json(self) -> Any:
        return parse_json(self.stdout)

    def __str__(self) -> str:
        return f"$ {shlex.join(self.args)}\n{self.stdout[-2000:]}{self.stderr[-6000:]}exit {self.returncode}"


@dataclass(frozen=True)
class Calve:
    binary: Path
    home: Path
    warehouse: Path
    cwd: Path
    env: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def in_scratch(cls, binary: Path, folder: Path) -> "Calve":
        return cls(binary, home=folder, warehouse=folder / "warehouse", cwd=folder)

    def at(self, cwd: Path) -> "Calve":
        """The same warehouse from another working folder, for tables that record relative paths."""
        return replace(self, cwd=cwd)

    def with_env(self, **variables: str) -> "Calve":
        return replace(self, env={**self.env, **variables})

    def environment(self) -> dict[str, str]:
        place = {"HOME": str(self.home), "CALVE_WAREHOUSE": str(self.warehouse)}
        return {"PATH": os.defpath, "AWS_EC2_METADATA_DISABLED": "true", **place, **SANITIZERS, **self.env}

    def attempt(self, *args: Argument, stdin: str = "") -> Result:
        """Runs the command and accepts any exit code."""
        words = [str(self.binary), *map(str, args)]
        done = subprocess.run(
            words,
            input=stdin.encode(),
            capture_output=True,
            cwd=self.cwd,
            env=self.environment(),
            timeout=TIMEOUT_SECONDS,
        )
        return Result(words, done.returncode, done.stdout.decode(), done.stderr.decode(errors="replace"))

    def run(self, *args: Argument, stdin: str = "", code: int = 0) -> Result:
        """Runs the command, which must exit with `code`."""
        result = self.attempt(*args, stdin=stdin)
        if result.returncode != code:
            raise AssertionError(f"expected exit {code}:\n{result}")
        return result

    def fails(self, *args: Argument, stdin: str = "", code: int = 1) -> str:
        """Runs a command that must fail with `code` and say why. Returns what it said."""
        result = self.run(*args, stdin=stdin, code=code)
        if not result.stderr.strip():
            raise AssertionError(f"failed without a message:\n{result}")
        return result.stderr

    def rows(self, *args: Argument) -> list[Row]:
        """What any command prints with `--format jsonl`."""
        return self.run("--format", "jsonl", *args).rows()

    def sql(self, text: str, *options: Argument) -> list[Row]:
        return self.rows(*options, "sql", text)

    def column(self, query: str, *options: Argument) -> list[Any]:
        """The values of a query's only column."""
        return [value for row in self.sql(query, *options) for (value,) in [row.values()]]

    def write(self, name: str, text: str) -> Path:
        """Writes an input file in the working folder."""
        path = self.cwd / name
        path.write_text(text, encoding="utf-8")
        return path

    def write_jsonl(self, name: str, rows: list[Row]) -> Path:
        return self.write(name, "".join(json.dumps(row) + "\n" for row in rows))
