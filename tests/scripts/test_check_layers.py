"""The layer check passes a well-layered tree and names each kind of breach."""

import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[2] / "scripts/check_layers.py"
GOOD = {
    "include/calve/calve.h": "#include <stdint.h>",
    "src/base/buf.h": '#include "calve/calve.h"',
    "src/scan/live.h": '#include "base/buf.h"',
    "src/verify/diff.h": '#include "base/buf.h"',
    "src/verify/diff.c": '#include "verify/diff.h"',
    "src/ops/delete.c": '#include "scan/live.h"\n#include "verify/diff.h"',
    "cli/options.h": "#include <calve/calve.h>",
    "cli/main.c": '#include "options.h"',
}


def check(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text + "\n")
    return subprocess.run([sys.executable, SCRIPT, root], capture_output=True, text=True)


def test_a_layered_tree_passes(tmp_path):
    assert check(tmp_path, GOOD).returncode == 0


def test_an_empty_tree_fails(tmp_path):
    assert check(tmp_path, {}).returncode == 1


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("src/base/buf.c", '#include "scan/live.h"', "base may not include src/scan/live.h"),
        ("src/base/buf.c", '#  include "../scan/live.h"', "base may not include src/scan/live.h"),
        ("src/verify/diff.c", "#include <scan/live.h>", "src/verify/diff.c -> src/scan/live.h"),
        ("src/verify/diff.h", '#include "scan/live.h"', "diff.c -> src/verify/diff.h -> src/scan/live.h"),
        ("cli/main.c", '#include "../src/base/buf.h"', "cli may not include src/base/buf.h"),
        ("include/calve/calve.h", '#include "base/buf.h"', "include may not include src/base/buf.h"),
        ("src/misc/misc.c", "", "misc is not a known layer"),
    ],
)
def test_a_breach_is_named(tmp_path, name, text, message):
    result = check(tmp_path, GOOD | {name: text})
    assert result.returncode == 1
    assert message in result.stderr
