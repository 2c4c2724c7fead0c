"""One step of a history: a command, and what it must report."""

import json
import shlex
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

TABLE = "db.t"


@dataclass(frozen=True)
class Counts:
    deleted: int | None = 0  # None after equality deletes, which do not look
    updated: int = 0
    inserted: int = 0


@dataclass
class Step:
    words: list[str]
    counts: list[Counts] = field(default_factory=list)  # of its first reports
    files: dict[str, list[dict[str, Any]]] = field(default_factory=dict)
    failure: str | None = None  # it must fail, saying this, and change nothing
    refusal: str | None = None  # it may
    suits_spark: bool = False
    moves: dict[str, str] = field(default_factory=dict)  # the snapshots that refs must then be at
    on_report: Callable[[dict[str, Any]], None] | None = None
    is_dry_run: bool = False

    @classmethod
    def sql(cls, text: str, *counts: Counts, suits_spark: bool = True) -> "Step":
        return cls(["sql", text], list(counts), suits_spark=suits_spark)

    def file_texts(self) -> dict[str, str]:
        return {name: "".join(json.dumps(row) + "\n" for row in rows) for name, rows in self.files.items()}

    def script(self) -> str:
        inputs = [f"cat >{name} <<'END'\n{text}END\n" for name, text in self.file_texts().items()]
        words = [f'"{w}"' if " " in w and not set(w) & set('"$`\\!') else shlex.quote(w) for w in self.words]
        return "".join(inputs) + " ".join(["calve", *words])


def table_at(branch: str) -> str:
    return TABLE if branch == "main" else f"{TABLE}.branch_{branch}"
