"""Runs the examples in README.md and docs/, as tests/README.md describes. Each page has a warehouse."""

import importlib.util
import os
import re
import shutil
import subprocess
import sys
import textwrap
from dataclasses import dataclass

import pytest

from peers import places
from peers.command import Calve
from peers.proxy import Response, serving

PAGES = [places.ROOT / "README.md", *sorted((places.ROOT / "docs").glob("*.md"))]
BUILD = places.BINARY.parent
BLOCK = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$|(?<=\n\n)((?: {4,}\S[^\n]*\n)+)", re.M | re.S)
PLACEHOLDER = re.compile(r"\b(TABLE|NAMESPACE|COMMAND|STATEMENT|SNAPSHOT|FILE)\b")
ADDRESS = re.compile(r"\b(?!file|sqlite)\w+://[\w.:-]*")
# Lines that install or measure something. `make packaging` and `make bench` run what they do.
RUN_ELSEWHERE = ("pip ", "cpack ", "cc ", "build/tests/", "build-sanitize/tests/")

FILES = {
    "changes.csv": "id,customer_id,day\n2,8,2025-03-05\n9,9,2025-03-05\n",
    "gone.csv": "day\n03/04/2025\n",
    "gone.txt": "day\n03/04/2025\n",
    "erased.csv": "customer_id\n13\n",
    "orders.yaml": "rules:\n  - unique: [id]\n",
}
TABLES = """
CREATE TABLE shop.orders AS SELECT id, id + 41 AS customer_id, DATE '2025-03-04' AS day, 'eu' AS region,
    named_struct('city', 'Oslo') AS address, 9.5D AS price, 'paid' AS status,
    current_timestamp() AS ordered_at, current_timestamp() AS shipped_at FROM range(1000);
CREATE TABLE db.orders AS SELECT * FROM shop.orders;
CREATE TABLE db.events AS SELECT id + 41 AS user_id, '/' AS page FROM range(3);
CREATE TABLE db.users AS SELECT 'ann@example.com' AS email;
CREATE TABLE db.t AS SELECT id, 'eu' AS region, 0 AS rate FROM range(2000);
CREATE TABLE db.gone AS SELECT 'eu' AS region, 1 AS id;
CREATE TABLE db.kept AS SELECT id, true AS active FROM range(1500);
CREATE TABLE db.rates AS SELECT 3 AS rate;
"""
C_PROGRAM = """
#include <calve/calve.h>
#include <stdio.h>
int main(void) {
    %s
    return status;
}
"""


@dataclass
class Example:
    place: str
    language: str
    text: str


def examples_in(page):
    text = page.read_text(encoding="utf-8")
    for block in BLOCK.finditer(text):
        line = text.count("\n", 0, block.start()) + 1
        yield Example(f"{page.name}:{line}", block[2] or "sh", textwrap.dedent(block[3] or block[4]))


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    calve = Calve.in_scratch(places.BINARY, tmp_path_factory.mktemp("inputs"))
    for name, text in FILES.items():
        calve.write(name, text)
    orders = "SELECT id, id + 41 AS customer_id, DATE '2025-03-04' AS day FROM range(3)"
    calve.run("sql", orders, "--output", "orders.parquet")
    calve.run("sql", "SELECT 0 AS id", "--output", "gone.parquet")
    return calve.cwd


class Reader:
    """Someone who follows a page from its top, in a folder of their own."""

    def __init__(self, calve):
        paths = {"PATH": f"{BUILD}{os.pathsep}{os.defpath}", "PYTHONPATH": str(places.ROOT / "python")}
        self.calve = calve.with_env(CALVE_WAREHOUSE="", LD_LIBRARY_PATH=str(BUILD), **paths)
        self.script = []

    def execute(self, *words):
        options = {"cwd": self.calve.cwd, "env": self.calve.environment(), "stdin": subprocess.DEVNULL}
        return subprocess.run(words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options)

    def succeed(self, *words):
        done = self.execute(*words)
        assert done.returncode == 0, done.stdout

    def local(self, text):
        return text.replace("/data/", f"{self.calve.cwd}/")

    def text(self, text):
        """Grammar and diagrams."""

    def sh(self, text):
        if text.startswith("$ "):
            return self.transcript(text)
        for line in re.split(r"\n(?=\S)", text.strip()):
            if line.startswith("calve ") and (PLACEHOLDER.search(line) or ADDRESS.search(line)):
                self.synopsis(line)
            elif re.match(r"(\w+=\S+ )*calve ", line):
                self.succeed("bash", "-ec", f'calve() {{ command calve --yes "$@"; }}\n{line}')
            elif target := re.match(r"make\b *([a-z-]*)", line):
                assert f"\n{target[1] or 'all'}:" in (places.ROOT / "Makefile").read_text(), line
            elif module := re.search(r"python -m ([\w.]+)", line):
                assert importlib.util.find_spec(module[1]), line
            else:
                assert line.startswith(RUN_ELSEWHERE), f"this test cannot run: {line}"

    def synopsis(self, line):
        command = re.findall(r"^calve ([a-z-]+)", line)
        known = self.calve.run("--help").stdout + self.calve.run(*command, "--help").stdout
        assert set(re.findall(r"--[a-z-]+", line)) <= set(re.findall(r"--[a-z-]+", known)), line

    def transcript(self, text):
        for exchange in re.split(r"^\$ ", text, flags=re.M)[1:]:
            command, _, shown = exchange.partition("\n")
            assert not ADDRESS.search(command)
            printed = self.execute("bash", "-c", command).stdout
            assert re.fullmatch(".*".join(map(re.escape, shown.split("..."))), printed), printed

    def sql(self, text):
        assert not ADDRESS.search(text)
        if "snapshot_id => 123" in text:
            text = text.replace("123", self.calve.rows("history", "db.t")[0]["snapshot_id"])
        self.calve.sql(text)

    def python(self, text):
        compile(text, "the example", "exec")
        if "spark" not in text.lower() and not ADDRESS.search(text):  # tests/spark has a cluster
            self.script.append(self.local(text))

    def finish(self):
        if self.script:
            opening = [] if "connect(" in self.script[0] else ["import calve\ndb = calve.connect()"]
            self.succeed(sys.executable, "-c", "\n".join(opening + self.script))

    def c(self, text):
        source = self.calve.write("example.c", text if "main(" in text else C_PROGRAM % text)
        self.succeed("cc", "-Wall", "-Werror", "-I", places.ROOT / "include", source, "-L", BUILD, "-lcalve")
        self.succeed("./a.out")

    def yaml(self, text):
        if text.startswith("rules:"):
            self.calve.run("check", "shop.orders", "--rules", self.calve.write("example.yaml", text))
            return
        with serving(lambda request: Response(403)) as stand_in:
            settings = self.calve.write(".pyiceberg.yaml", ADDRESS.sub(stand_in.address, self.local(text)))
            result = self.calve.attempt("sql", "CREATE TABLE configured.t (id INT)")
        settings.unlink()
        if ADDRESS.search(text):
            assert stand_in.requests, result
        else:
            assert result.returncode == 0 and not (self.calve.warehouse / "configured").exists(), result


@pytest.mark.parametrize(
    "page", [page for page in PAGES if any(examples_in(page))], ids=lambda page: page.name
)
def test_the_examples_work(page, calve, inputs, monkeypatch):
    monkeypatch.syspath_prepend(places.ROOT)
    shutil.copytree(inputs, calve.cwd, dirs_exist_ok=True)
    reader = Reader(calve)
    if page.name != "README.md":  # which starts from nothing
        calve.sql(TABLES)
    for example in examples_in(page):
        print(f"{example.place}:\n{example.text}")
        getattr(reader, example.language)(example.text)
    reader.finish()


def test_every_command_and_option_is_in_the_manual(calve):
    manual = "".join(page.read_text(encoding="utf-8") for page in PAGES)
    overview = calve.run("--help").stdout
    commands = re.findall(r"^  (?!calve )([a-z][a-z-]*) ", overview, re.M)
    helps = overview + "".join(calve.run(command, "--help").stdout for command in commands)
    names = {*commands, *re.findall(r"^  (--[a-z-]+)", helps, re.M)}
    assert {"upsert", "--op-column"} <= names
    assert names - set(re.findall(r"[a-z-]+", manual)) == set()


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)$", page.read_text(encoding="utf-8"), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere():
    for page in PAGES:
        for path, anchor in re.findall(
            r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")
        ):
            target = page.parent / (path or page.name)
            assert target.exists() and (not anchor or anchor in anchors_of(target)), (page.name, path, anchor)
