"""Parses the *.sql case files, whose format tests/README.md gives. A malformed file is an error."""

import itertools
import json
import re
import shlex
from dataclasses import dataclass, field

PROPERTIES = {
    "version": ["format-version"],
    "mode": ["write.delete.mode", "write.update.mode", "write.merge.mode"],
    "format": ["write.format.default"],
}


@dataclass
class InputFile:
    name: str
    text: str = ""


@dataclass
class Command:
    place: str
    args: list
    rows: list | None = None  # a list of values is a whole row; a dict names some of its columns
    exit_code: int = 0
    phrases: list = field(default_factory=list)

    @property
    def sql(self):
        return self.args[1] if self.args[0] == "sql" and len(self.args) == 2 else ""


def variants(text):
    """Every combination of the matrix headers' values."""
    headers = re.findall(r"^-- matrix:(.*)$", text, re.MULTILINE)
    axes = dict(axis.split("=") for header in headers for axis in header.split())
    for values in itertools.product(*(values.split("|") for values in axes.values())):
        yield dict(zip(axes, values, strict=True))


def substitute(text, variant):
    settings = [f"'{name}'='{value}'" for axis, value in variant.items() for name in PROPERTIES.get(axis, [])]
    values = {**variant, "properties": ", ".join(settings)}
    return re.sub(r"\$\{(?!snapshot_)(\w+)\}", lambda match: values[match[1]], text)


def add_expectation(command, mark, rest):
    if mark == "!":
        code, _, phrases = rest.partition(" ")
        command.exit_code = int(code)
        command.phrases = [phrase.strip() for phrase in phrases.split("|") if phrase.strip()]
    elif rest == "(none)":
        command.rows = []
    else:
        command.rows = [*(command.rows or []), json.loads(rest if mark == "~" else f"[{rest}]")]


def parse(name, text):
    """Maps each case's name to its steps, which open with the steps before the first case."""
    setup, cases, statement = [], {}, []
    steps = setup
    for number, line in enumerate(text.split("\n"), 1):
        place, mark, rest = f"{name}:{number}", line[:1], line[2:]
        last = steps[-1] if steps else None
        if line.startswith("-- case:"):
            title = line.removeprefix("-- case:").strip()
            if statement or title in cases:
                raise ValueError(f"{place}: a statement is unfinished, or the case's name is taken")
            steps = cases[title] = []
        elif not line.strip() or line.startswith("--"):
            continue
        elif statement or mark not in "=~!$>|":
            statement.append(line)
            if line.rstrip().endswith(";"):
                steps.append(Command(place, ["sql", "\n".join(statement).rstrip().removesuffix(";")]))
                statement = []
        elif line.startswith("$ calve "):
            steps.append(Command(place, shlex.split(rest)[1:]))
        elif mark == ">":
            steps.append(InputFile(rest.strip()))
        elif mark == "|" and isinstance(last, InputFile):
            last.text += rest + "\n"
        elif mark in "=~!" and isinstance(last, Command):
            add_expectation(last, mark, rest.strip())
        else:
            raise ValueError(f"{place}: this line belongs to nothing")
    if statement or not cases:
        raise ValueError(f"{name}: the last statement is unfinished, or there are no cases")
    for title, steps in cases.items():
        commands = [step for step in steps if isinstance(step, Command)]
        unchecked = [c for c in commands if c.rows is None and not c.exit_code]
        if len(unchecked) == len(commands) or any(c.sql.upper().startswith("SELECT") for c in unchecked):
            raise ValueError(f"{name}: '{title}' expects nothing, or has a SELECT that expects nothing")
    return {title: setup + steps for title, steps in cases.items()}
