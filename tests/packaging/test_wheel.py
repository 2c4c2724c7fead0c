"""The wheel, in an environment that has nothing else and outside the checkout."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from test_packaging import BUILD, EVENTS, run

from peers import places, servers
from peers.proxy import forward, self_signed, serving

RUNTIME = re.compile(r"ld-|lib(c|m|dl|rt|pthread|resolv|gcc_s|stdc\+\+|nss_\w+)\.so")


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    place = tmp_path_factory.mktemp("wheel")
    # The same compiler and flags as `make` had, so ccache, where there is one, has every object.
    compiler = {"CC": os.environ.get("CC", "cc"), "CMAKE_C_COMPILER_LAUNCHER": shutil.which("ccache") or ""}
    pip = (sys.executable, "-m", "pip", "--quiet")
    run(
        *pip,
        "wheel",
        places.ROOT,
        "--wheel-dir",
        place,
        f"--config-settings=build-dir={BUILD}-wheel",
        **compiler,
    )
    (wheel,) = place.glob("calve-*-py3-none-*.whl")
    home = place / "environment"
    run(sys.executable, "-m", "venv", "--without-pip", home)
    run(*pip, "--python", home / "bin/python", "install", "--no-index", wheel)
    return home


def test_the_command_and_the_package_share_a_warehouse(home, tmp_path):
    run(home / "bin/calve", "--warehouse", tmp_path, "sql", EVENTS)
    program = """if True:
        import calve
        print(calve.connect(".").sql("SELECT sum(user_id) AS n FROM db.events").record()["n"])
        print("libcurl" in open("/proc/self/maps").read())"""
    assert run(home / "bin/python", "-c", program, cwd=tmp_path).split() == ["123", "False"]


def test_each_carried_library_needs_only_the_others_and_has_its_licence(home):
    libraries = list(home.glob("lib/*/site-packages/calve/_lib/*"))
    (notices,) = home.glob("lib/*/site-packages/calve-*.dist-info/licenses/carried")
    needed = re.findall(r"(\S+) => (\S+)", run("ldd", *libraries))
    assert {
        name for name, path in needed if not (RUNTIME.match(name) or Path(path).is_relative_to(home))
    } == set()
    carried = [path.name.removeprefix("calve-") for path in libraries if path.name.startswith("calve-")]
    assert {"libcurl", "libcrypto", "libexpat", "libpq", "libedit"} <= {
        name.split(".")[0] for name in carried
    }
    for name in carried:
        assert "copyright" in (notices / f"{name}.txt").read_text().lower()
        assert re.search(rf"^{re.escape(name)}: \S+ \d", (notices / "README").read_text(), re.MULTILINE)
    assert (notices / "common-licenses/Apache-2.0").is_file()


@pytest.mark.parametrize("first", ["import ssl, pyexpat, sqlite3", ""])
def test_s3_over_tls_and_postgres_need_no_library_of_the_system(home, tmp_path, first):
    if not (places.PEERS / "stores").is_dir() and os.environ.get("CI") != "true":
        pytest.skip("MinIO and PostgreSQL are missing: run scripts/peers.sh servers")
    bundle, context = self_signed(tmp_path)
    with (
        servers.minio(tmp_path) as store,
        servers.postgres("secret") as postgres,
        serving(lambda request: forward(store.address, request), context) as proxy,
    ):
        settings = store.settings(proxy.address) | {
            "uri": f"postgresql://postgres:secret@{postgres}/postgres",
            "warehouse": f"s3://{servers.BUCKET}/w",
        }
        program = f"""if True:
            {first}
            import calve
            def libraries():
                return {{line.split()[-1] for line in open("/proc/self/maps") if ".so" in line}}
            before = libraries()
            db = calve.connect(catalog="c", catalog_settings={settings!r})
            print(db.sql({EVENTS + "; SELECT sum(user_id) AS n FROM db.events"!r}).record()["n"])
            db.table("db.events").remove_orphans(dry_run=True)
            print(*libraries() - before)
            import ssl
            ssl.create_default_context()"""
        variables = {"AWS_EC2_METADATA_DISABLED": "true", "HOME": str(tmp_path)}
        command = (home / "bin/python", "-c", program)
        distrusting = subprocess.run(command, env=variables, capture_output=True, text=True)
        assert "ssl.cabundle names the CA" in distrusting.stderr and proxy.requests == []
        trusting = subprocess.check_output(command, env=variables | {"SSL_CERT_FILE": bundle}, text=True)
    total, *loaded = trusting.split()
    assert total == "123"
    assert [
        path for path in map(Path, loaded) if not (path.is_relative_to(home) or RUNTIME.match(path.name))
    ] == []
    assert all(f"calve-lib{name}." in trusting for name in ("curl", "crypto", "expat", "pq"))
