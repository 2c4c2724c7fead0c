"""Reads, plays and compares the transcripts in commands.txt."""

import json
import shlex
import tarfile
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from peers.command import Calve

ANY = "*"


@dataclass
class Exchange:
    command: str
    output: list[str] = field(default_factory=list)  # ends with "[exit N]" unless N is 0


def read(release: Path) -> dict[str, list[Exchange]]:
    """Each transcript, by its title."""
    transcripts: dict[str, list[Exchange]] = {}
    for block in (release / "commands.txt").read_text(encoding="utf-8").strip().split("\n\n"):
        title, *lines = block.split("\n")
        exchanges = transcripts[title.removeprefix("# ")] = []
        for line in lines:
            if line.startswith("$ "):
                exchanges.append(Exchange(line[2:]))
            else:
                exchanges[-1].output.append(line)
    return transcripts


def thaw(release: Path, binary: Path, folder: Path) -> Calve:
    with tarfile.open(release / "frozen.tar.xz") as archive:
        archive.extractall(folder)
    return replace(Calve.in_scratch(binary, folder), warehouse=Path("warehouse"))


def play(calve: Calve, command: str) -> list[str]:
    result = calve.attempt(*shlex.split(command)[1:])
    return result.stdout.splitlines() + ([f"[exit {result.returncode}]"] if result.returncode else [])


def value_of(line: str) -> Any:
    return json.loads(line) if line.startswith("{") else line


def as_promised(found: Any, promised: Any) -> Any:
    """What was found, less what a later release is free to change. It should equal `promised`."""
    if promised == ANY:
        return ANY
    if isinstance(found, dict) and isinstance(promised, dict):
        return {name: as_promised(found[name], promised[name]) for name in promised if name in found}
    if isinstance(found, list) and isinstance(promised, list) and len(found) == len(promised):
        return [as_promised(*pair) for pair in zip(found, promised, strict=True)]
    return found
