"""The command on a real pseudo-terminal, and under signals."""

import os
import select
import signal
import subprocess
import termios
import time
from contextlib import contextmanager
from dataclasses import replace

import pytest

PATIENCE_SECONDS = 60


class Terminal:
    def __init__(self, process, master):
        self.process, self.master = process, master
        self.unread = ""

    def type(self, keys):
        os.write(self.master, keys.encode())

    def expect(self, text):
        """Returns what was shown up to and including `text`."""
        while text not in self.unread:
            assert select.select([self.master], [], [], PATIENCE_SECONDS)[0], (
                f"no {text!r} in {self.unread!r}"
            )
            self.unread += os.read(self.master, 65536).decode(errors="replace")
        before, _, self.unread = self.unread.partition(text)
        return before + text

    def enter(self, keys, prompt="calve> "):
        self.type(keys + "\n")
        return self.expect("\n") + self.expect(prompt)


@contextmanager
def terminal(calve, *args, output_held=False):
    master, slave = os.openpty()
    if output_held:
        termios.tcflow(slave, termios.TCOOFF)
    process = subprocess.Popen(
        [calve.binary, *args],
        cwd=calve.cwd,
        env={"TERM": "xterm", **calve.environment()},
        preexec_fn=lambda: (signal.signal(signal.SIGINT, signal.SIG_DFL), os.login_tty(slave)),
    )
    try:
        yield Terminal(process, master)
    finally:
        process.kill()
        process.wait()
        os.close(master)
        os.close(slave)


@contextmanager
def shell(calve):
    with terminal(calve, "sql", "--format", "jsonl") as screen:
        screen.expect("calve> ")
        yield screen


@pytest.fixture
def events(calve):
    calve.sql("CREATE TABLE db.events (user_id INT); INSERT INTO db.events VALUES (41), (42)")


def test_colour_is_only_for_a_terminal_that_wants_it(calve):
    query = ("sql", "SELECT 1 AS n")
    with terminal(calve, *query) as screen:
        assert "\x1b[1mn" in screen.expect("1 row")
    with terminal(calve.with_env(NO_COLOR="1"), *query) as screen:
        assert "\x1b" not in screen.expect("1 row")
    assert calve.run(*query).stdout == "n\n-\n1\n"


@pytest.mark.parametrize(
    ("answer", "code"), [("y\n", 0), ("YES\n", 0), ("\n", 1), ("yikes\n", 1), ("\x04", 1)]
)
def test_slow_work_shows_a_bar_and_a_plan_needs_a_yes(calve, tool, answer, code):
    with terminal(replace(calve, binary=tool("slow_plan"))) as screen:
        assert " 25%  0:" in screen.expect(" left")
        assert "\r\x1b[Kthe plan\\x1b" in screen.expect("[y/N]")
        screen.type(answer)
        assert screen.process.wait(PATIENCE_SECONDS) == code


def test_without_a_terminal_there_is_no_bar_and_only_the_option_is_a_yes(calve, tool):
    planner = replace(calve, binary=tool("slow_plan"))
    assert "Pass --yes" in planner.fails(stdin="y\n")
    assert planner.run("--yes").stderr == "the plan\\x1b\n"


def test_the_shell_joins_lines_completes_names_and_outlives_errors(calve, events):
    with shell(calve) as screen:
        screen.enter("SELECT 'é;' AS s", prompt="...> ")
        assert '{"s":"é;"}' in screen.enter(";")
        assert "db.absent" in screen.enter("SELECT * FROM db.absent;")
        assert '{"user_id":42}' in screen.enter("sele\t * FROM db.ev\t WHERE us\t = 42;")
        assert '"data_records":2' in screen.enter(".describe db.events")
        screen.type("\x04")
        assert screen.process.wait(PATIENCE_SECONDS) == 0


def test_the_editor_takes_the_terminal_before_it_prompts(calve):
    """Before that, the terminal's driver would swallow a Ctrl-D."""
    with terminal(calve, "sql", "--quiet", output_held=True) as screen:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while termios.tcgetattr(screen.master)[3] & termios.ICANON:
            assert time.monotonic() < deadline
            time.sleep(0.01)


def test_the_shell_keeps_a_private_history_unless_told_not_to(calve):
    history = calve.home / ".calve_history"
    with shell(calve.with_env(CALVE_HISTORY="")) as screen:
        screen.enter("SELECT 1;")
    assert not history.exists()
    with shell(calve) as screen:
        screen.enter("SELECT 6 * 7 AS n;")
    assert history.stat().st_mode & 0o077 == 0
    with shell(calve) as screen:
        assert '{"n":42}' in screen.enter("\x10")


def test_ctrl_c_in_the_shell_ends_only_the_statement(calve):
    with shell(calve) as screen:
        screen.type("SELECT 6 * 7 AS n; SELECT sum(id % 7) FROM range(1000000000000);\n")
        screen.expect('{"n":42}')
        screen.type("\x03")
        assert "cancelled" in screen.expect("calve> ")
        assert '{"n":2}' in screen.enter("SELECT 2 AS n;")


@pytest.mark.parametrize("failing", ["ASSERT (SELECT count(*) FROM db.events) = 0;", "DELET FROM db.events;"])
def test_a_pasted_transaction_stops_at_its_failure(calve, events, failing):
    with shell(calve) as screen:
        screen.type(f"BEGIN;\n{failing}\nDELETE FROM db.events;\nCOMMIT;\n")
        screen.expect("is dropped")
        screen.expect("> ")
        screen.type(".quit\n")
        screen.process.wait(PATIENCE_SECONDS)
    assert calve.column("SELECT count(*) FROM db.events") == [2]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_cancels_a_change_and_removes_its_files(calve, number):
    calve.sql("CREATE TABLE db.t (id BIGINT) TBLPROPERTIES ('write.target-file-size-bytes' = '65536')")
    before = {path for path in calve.warehouse.rglob("*") if path.is_file()}
    with terminal(calve, "sql", "INSERT INTO db.t SELECT id FROM range(1000000000000)") as screen:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not any(calve.warehouse.rglob("*.parquet")):
            assert time.monotonic() < deadline
            time.sleep(0.01)
        screen.process.send_signal(number)
        screen.expect("cancelled")
        assert screen.process.wait(PATIENCE_SECONDS) == 1
    assert {path for path in calve.warehouse.rglob("*") if path.is_file()} == before
