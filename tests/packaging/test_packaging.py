"""What `make` built, installed in each way and used from outside the checkout."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from peers import places

BUILD = places.BINARY.parent
EVENTS = "CREATE TABLE db.events (user_id BIGINT); INSERT INTO db.events VALUES (40), (41), (42)"


def run(*words, cwd=None, **variables):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"} | variables
    done = subprocess.run(words, cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    prefix = tmp_path_factory.mktemp("prefix")
    run("cmake", "--install", BUILD, "--prefix", prefix)
    return prefix


def test_the_library_exports_the_listed_symbols_and_no_others():
    exported = run("nm", "-D", "--defined-only", "--format=just-symbols", BUILD / "libcalve.so").split()
    assert sorted(exported) == sorted((places.ROOT / "src/api/exports.txt").read_text().split())


def test_the_examples_build_with_cmake_against_the_installed_copy(prefix, tmp_path):
    sources = shutil.copytree(places.ROOT / "examples", tmp_path / "examples")
    run("cmake", "-S", sources, "-B", tmp_path / "build", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", tmp_path / "build")
    run(prefix / "bin/calve", "--warehouse", tmp_path, "sql", EVENTS)
    assert json.loads(run(tmp_path / "build/delete_user", tmp_path, "42"))["rows_deleted"] == 1
    assert run(tmp_path / "build/sum_column", tmp_path) == "81\n"


def test_pkg_config_links_the_static_library(prefix, tmp_path):
    folder = next(prefix.rglob("calve.pc")).parent
    flags = run("pkg-config", "--cflags", "--libs", "--static", "calve", PKG_CONFIG_PATH=str(folder)).split()
    flags[flags.index("-lcalve")] = "-l:libcalve.a"
    run("cc", "-std=c99", "-pedantic", "-Werror", places.ROOT / "examples/sum_column.c", *flags, cwd=tmp_path)
    run(prefix / "bin/calve", "--warehouse", tmp_path, "sql", EVENTS)
    assert run(tmp_path / "a.out", tmp_path) == "123\n"


def test_the_headers_serve_cpp(prefix):
    run(
        "c++", "-fsyntax-only", "-Werror", "-xc++", "-I", prefix / "include", prefix / "include/calve/calve.h"
    )


def test_the_debian_package_has_a_working_command_and_its_dependencies(tmp_path):
    run("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", tmp_path)
    (package,) = tmp_path.glob("calve_*.deb")
    assert "libzstd1" in run("dpkg-deb", "--field", package, "Depends")
    run("dpkg-deb", "--extract", package, tmp_path / "root")
    root = tmp_path / "root/usr"
    assert run(root / "bin/calve", "--version").startswith("calve ")
    assert (root / "share/man/man1/calve.1").is_file()
    assert (root / "share/bash-completion/completions/calve").is_file()


def test_the_wheel_works_alone_in_a_clean_environment(tmp_path):
    # The same compiler and flags as `make` had, so ccache, where there is one, has every object.
    launcher = shutil.which("ccache") or ""
    pip = (sys.executable, "-m", "pip", "--quiet")
    folders = ("--wheel-dir", tmp_path, f"--config-settings=build-dir={BUILD}-wheel")
    run(
        *pip,
        "wheel",
        places.ROOT,
        *folders,
        CC=os.environ.get("CC", "cc"),
        CMAKE_C_COMPILER_LAUNCHER=launcher,
    )
    (wheel,) = tmp_path.glob("calve-*-py3-none-*.whl")
    home = tmp_path / "environment"
    run(sys.executable, "-m", "venv", "--without-pip", home)
    run(*pip, "--python", home / "bin/python", "install", "--no-index", wheel)

    run(home / "bin/calve", "--warehouse", tmp_path, "sql", EVENTS)
    program = """if True:
        import calve
        print(calve.connect(".").sql("SELECT sum(user_id) AS n FROM db.events").record()["n"])
        print(*{line.split()[-1] for line in open("/proc/self/maps") if "libjansson" in line})"""
    total, jansson = run(home / "bin/python", "-c", program, cwd=tmp_path).split()
    assert total == "123"
    assert Path(jansson).is_relative_to(home)
