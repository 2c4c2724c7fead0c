"""What `make` built, installed in each way and used from outside the checkout."""

import json
import os
import shutil
import subprocess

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
