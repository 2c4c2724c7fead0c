"""No command deletes a file that another table uses, or one outside the table's own locations."""

import json
import os
import shutil
from dataclasses import replace
from pathlib import Path

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from upkeep import (
    age,
    create,
    data_files,
    edit_metadata,
    files_on_disk,
    ids,
    insert,
    location,
    metadata_file,
    one,
    parquet,
    stray,
)

NOW = ["--older-than", "0s"]
COMMANDS = {
    "expire": ["expire", "db.t", *NOW, "--force"],
    "remove-orphans": ["remove-orphans", "db.t"],
    "maintain": ["maintain", "db", *NOW],
    "erase": ["erase", "db.t", "--where", "id = 1", "--yes"],
    "purge": ["sql", "DROP TABLE db.t PURGE"],
}
SWEEPERS = ["remove-orphans", "maintain", "erase"]
EACH_COMMAND = pytest.mark.parametrize("command", COMMANDS)


def said(calve, command):
    result = calve.attempt("--format", "json", *COMMANDS[command])
    assert result.returncode in (0, 3), result
    return result.stdout + result.stderr


def lend(calve, command, borrow, lender="db.t"):
    """db.t writes two files and drops them. `borrow` gets the first. Returns both."""
    insert(calve, [1], table=lender)
    (lent,) = map(Path, calve.column(f"SELECT file_path FROM {lender}.data_files"))
    insert(calve, [1], table=lender)
    (spare,) = set(map(Path, calve.column(f"SELECT file_path FROM {lender}.data_files"))) - {lent}
    borrow(lent)
    calve.sql(f"DELETE FROM {lender}")
    if command == "remove-orphans":
        saved = {path: path.read_bytes() for path in (lent, spare)}
        calve.attempt(*COMMANDS["expire"])
        for path, content in saved.items():
            path.write_bytes(content)
    age(lent, spare)
    return lent, spare


def added(calve, file):
    calve.run("add-files", "db.b", file)


def added_through_a_link(calve, file):
    (calve.cwd / "link").symlink_to(file.parent)
    added(calve, calve.cwd / "link" / file.name)


def linked_into_its_own_folder(calve, file):
    link = metadata_file(calve, "b").parent.parent / "own.parquet"
    link.symlink_to(file)
    added(calve, link)


def kept_by_a_tag_with_no_sign_of_adoption(calve, file):
    added(calve, f"file://{file}")
    calve.sql("ALTER TABLE db.b CREATE TAG old; DELETE FROM db.b")
    calve.sql("ALTER TABLE db.b UNSET TBLPROPERTIES ('schema.name-mapping.default')")
    return "db.b VERSION AS OF 'old'"


@EACH_COMMAND
@pytest.mark.parametrize(
    "borrow",
    [added, added_through_a_link, linked_into_its_own_folder, kept_by_a_tag_with_no_sign_of_adoption],
)
def test_a_file_that_another_table_added_stays(calve, command, borrow):
    create(calve)
    create(calve, table="db.b")
    where = []
    _, spare = lend(calve, command, lambda file: where.append(borrow(calve, file)))
    assert "table db.b uses it" in said(calve, command)
    assert (ids(calve, where[0] or "db.b"), spare.exists()) == ([1], False)


def test_a_file_that_pyiceberg_appended_to_another_table_stays(calve, pyiceberg):
    create(calve)
    create(calve, table="db.b")

    def append(_):
        first = min(pyiceberg.table("db.t").snapshots(), key=lambda snapshot: snapshot.sequence_number)
        (task,) = pyiceberg.table("db.t").scan(snapshot_id=first.snapshot_id).plan_files()
        with (
            pyiceberg.table("db.b").transaction() as change,
            change.update_snapshot().fast_append() as update,
        ):
            update.append_data_file(task.file)

    _, spare = lend(calve, "expire", append)
    assert "table db.b uses it" in said(calve, "expire")
    assert ([row["id"] for row in pyiceberg.rows("db.b")], spare.exists()) == ([1], False)


@pytest.mark.parametrize("command", SWEEPERS)
@pytest.mark.parametrize("how", ["added", "former data path", "former location"])
def test_another_tables_file_is_no_orphan(calve, command, how):
    create(calve)
    insert(calve, [2])
    folder = location(calve) / "in"
    if how == "former location":
        calve.sql(f"CREATE TABLE db.b (id BIGINT, g BIGINT, s STRING) LOCATION '{folder}'")
    else:
        create(calve, table="db.b", properties=f"'write.data.path'='{folder}'" if how != "added" else "")
    if how == "added":
        folder.mkdir()
        added(calve, shutil.move(parquet(calve, [{"id": 1}]), folder))
    else:
        insert(calve, [1], table="db.b")
        calve.sql("ALTER TABLE db.b UNSET TBLPROPERTIES IF EXISTS ('write.data.path')")
    if how == "former location":
        path = metadata_file(calve, "b")
        moved = calve.cwd / "b" / "metadata" / path.name
        moved.parent.mkdir(parents=True)
        moved.write_text(json.dumps(json.loads(path.read_text()) | {"location": str(calve.cwd / "b")}))
        calve.sql(f"DROP TABLE db.b; CALL system.register_table('db.b', '{moved}')")
        insert(calve, [3], table="db.b")
        for version in folder.rglob("*.metadata.json"):
            version.unlink()
    age(*files_on_disk(calve))
    rows = ids(calve, "db.b")
    assert "table db.b uses it" in said(calve, command)
    assert ids(calve, "db.b") == rows and 1 in rows


@pytest.mark.parametrize("command", ["expire", "maintain", "erase", "purge"])
@pytest.mark.parametrize("inner", ["db.t", "db.b"])
@pytest.mark.parametrize("checks_all", ["true", "false"])
def test_nested_tables_keep_each_others_files(calve, command, inner, checks_all):
    for table in ("db.t", "db.b"):
        place = calve.warehouse / "outer" / ("inner" if table == inner else "")
        calve.sql(f"CREATE TABLE {table} (id BIGINT, g BIGINT, s STRING) LOCATION '{place}'")
    _, spare = lend(calve, command, lambda file: added(calve, file))
    assert "table db.b uses it" in said(with_setting(calve, checks_all), command)
    assert (ids(calve, "db.b"), spare.exists()) == ([1], False)


def with_setting(calve, checks_all):
    prefix = "PYICEBERG_CATALOG__DEFAULT__"
    settings = {"URI": f"sqlite:///{calve.warehouse}/catalog.db", "GC__CHECK_ALL_TABLES": checks_all}
    return calve.with_env(CALVE_WAREHOUSE="", **{prefix + key: value for key, value in settings.items()})


def test_a_table_that_is_opened_by_path_knows_its_catalogs_other_tables(calve):
    lake = calve.with_env(
        CALVE_WAREHOUSE="",
        PYICEBERG_CATALOG__DEFAULT__TYPE="hadoop",
        PYICEBERG_CATALOG__DEFAULT__WAREHOUSE=str(calve.warehouse),
    )
    create(lake)
    create(lake, table="db.b")
    _, spare = lend(lake, "expire", lambda file: added(lake, file))
    assert "table db.b uses it" in lake.run("sql", f"DROP TABLE '{location(lake)}' PURGE").stderr
    assert (ids(lake, "db.b"), spare.exists(), lake.rows("list")) == ([1], False, [{"table": "db.b"}])


@EACH_COMMAND
@pytest.mark.parametrize("lost", ["metadata", "manifest"])
def test_every_file_stays_while_another_table_cannot_be_read(calve, command, lost):
    create(calve)
    create(calve, table="db.b")
    lent, spare = lend(calve, command, lambda file: added(calve, file))
    (manifest,) = calve.column("SELECT path FROM db.b.manifests")
    path = metadata_file(calve, "b") if lost == "metadata" else Path(manifest)
    hidden = path.rename(calve.cwd / "hidden")
    result = calve.run("--format", "json", *COMMANDS[command], code=1 if command == "purge" else 3)
    assert "cannot tell which files db.b uses" in result.stdout + result.stderr
    assert spare.exists()
    hidden.rename(path)
    said(calve, "remove-orphans" if command == "expire" else command)
    assert (lent.exists(), spare.exists(), ids(calve, "db.b")) == (True, False, [1])


def test_a_catalog_whose_tables_share_nothing_can_say_so(calve):
    create(calve)
    create(calve, table="db.b")
    insert(calve, [1], table="db.b")
    files = lend(calve, "expire", lambda file: None)
    Path(*calve.column("SELECT path FROM db.b.manifests")).unlink()
    assert one(with_setting(calve, "false"), *COMMANDS["expire"])["kept"] == []
    assert not any(file.exists() for file in files)


def test_an_erasure_finishes_once_the_other_table_lets_go(calve):
    create(calve)
    create(calve, table="db.b")
    lent, _ = lend(calve, "erase", lambda file: added(calve, file))
    for _ in range(2):
        assert one(calve, *COMMANDS["erase"], code=3)["remaining"] == [
            {"path": str(lent), "reason": "table db.b uses it"}
        ]
    calve.sql("DROP TABLE db.b")
    receipt = one(calve, *COMMANDS["erase"])
    assert (receipt["complete"], lent.exists()) == (True, False)
    assert receipt["files_after"] == sum(path.is_file() for path in location(calve).rglob("*"))


@EACH_COMMAND
@pytest.mark.parametrize("cause", ["gc.enabled", "registered twice"])
def test_a_table_whose_files_are_all_shared_deletes_none(calve, command, cause):
    create(calve, properties="'gc.enabled'='false'" if cause == "gc.enabled" else "")
    insert(calve, [1], [2])
    stray(location(calve) / "data" / "stray.parquet")
    if cause != "gc.enabled":
        calve.run("register", "db.twin", metadata_file(calve))
    before = files_on_disk(calve)
    assert cause in (said(calve, command) if command == "maintain" else calve.fails(*COMMANDS[command]))
    assert (files_on_disk(calve), ids(calve)) == (before, [1, 2])


def repoint(manifest, paths):
    """Rewrites a manifest so that its one entry is repeated for each of these paths."""
    with open(manifest, "rb") as source:
        reader = fastavro.reader(source)
        (entry,) = reader
    header = {key: value for key, value in reader.metadata.items() if not key.startswith("avro.")}
    entries = [{**entry, "data_file": {**entry["data_file"], "file_path": str(path)}} for path in paths]
    with open(manifest, "wb") as target:
        fastavro.writer(target, json.loads(reader.metadata["avro.schema"]), entries, metadata=header)


def ways_out(calve, original):
    """Copies of a file outside the table, and for each a path that leads there in another way."""
    table, outside = location(calve), calve.cwd / "outside"
    victims = [outside / f"{name}{original.suffix}" for name in "abcde"] + [table.with_name("t2") / "f"]
    for victim in victims:
        victim.parent.mkdir(exist_ok=True)
        shutil.copy(original, victim)
    age(*victims)
    (table / "data" / "link").symlink_to(outside)
    return victims, [
        str(victims[0]),
        f"file://{victims[1]}",
        f"{table}/{os.path.relpath(victims[2], table)}",
        f"{table}/data/link/{victims[3].name}",
        f"{table}/data/link/../outside/{victims[4].name}",
        str(victims[5]),
    ]


def kept_outside(calve, command, victims):
    output = said(calve, command)
    assert all(victim.exists() for victim in victims)
    assert command == "maintain" or all(victim.name in output for victim in victims)
    assert "outside the table's locations" in output


NAMERS = pytest.mark.parametrize("command", ["expire", "maintain", "erase", "purge"])


@NAMERS
def test_a_manifest_gets_nothing_outside_deleted(calve, command):
    create(calve)
    insert(calve, [1])
    (original,) = data_files(calve)
    (manifest,) = calve.column("SELECT path FROM db.t.manifests")
    calve.sql("DELETE FROM db.t")
    insert(calve, [2])
    insert(calve, [3])
    if command == "maintain":  # which audits first, so the commit that dropped the file must be gone
        dropper = calve.column("SELECT snapshot_id FROM db.t.snapshots WHERE operation = 'delete'")
        calve.run("expire", "db.t", "--snapshots", *dropper)
    live, alias = data_files(calve)[0], location(calve) / "data" / "alias"
    victims, paths = ways_out(calve, original)
    alias.symlink_to(alias.parent)
    repoint(manifest, [*paths, alias / live.name, f"file:{live.parent}//./{live.name}", original])
    kept_outside(calve, command, victims)
    assert not original.exists()
    assert command == "purge" or ids(calve) == [2, 3]


@NAMERS
@pytest.mark.parametrize("member", ["statistics", "manifest-list", "metadata-log", "backlog"])
def test_table_metadata_gets_nothing_outside_deleted(calve, command, member):
    create(calve)
    insert(calve, [1])
    earlier = metadata_file(calve)
    insert(calve, [2])
    document = json.loads(metadata_file(calve).read_text())
    first = document["snapshots"][0]
    original = {"metadata-log": earlier, "backlog": earlier}.get(member, Path(first["manifest-list"]))
    victims, paths = ways_out(calve, original)
    if member == "statistics":
        file = {"snapshot-id": first["snapshot-id"], "file-size-in-bytes": 1}
        document["partition-statistics"] = [file | {"statistics-path": path} for path in paths]
    elif member == "manifest-list":
        document["snapshots"] += [
            first | {"snapshot-id": number, "manifest-list": path} for number, path in enumerate(paths, 1)
        ]
    elif member == "metadata-log":
        stamp = document["metadata-log"][0]["timestamp-ms"]
        document["metadata-log"][:0] = [{"timestamp-ms": stamp, "metadata-file": path} for path in paths]
    else:
        document["properties"]["calve.erase.remaining"] = json.dumps(paths)
    edit_metadata(calve, **document)
    readers = {"metadata-log": ["erase", "purge"], "backlog": ["erase"]}
    if command in readers.get(member, COMMANDS):
        kept_outside(calve, command, victims)
    else:
        said(calve, command)
        assert all(victim.exists() for victim in victims)


@pytest.mark.parametrize("command", SWEEPERS)
def test_a_sweep_follows_no_link_and_no_property_out_of_the_location(calve, command):
    create(calve)
    insert(calve, [1])
    victims, _ = ways_out(calve, *data_files(calve))
    (location(calve) / "data" / "file.parquet").symlink_to(victims[0])
    empty = calve.cwd / "outside" / "p=1"
    empty.mkdir()
    assert "symbolic link" in said(calve, command)
    for folder in ("data/link", "data/link/..", "data/../../t2"):
        calve.attempt("remove-orphans", "db.t", "--location", f"{location(calve)}/{folder}")
    assert all(path.exists() for path in [*victims, empty])
    calve.sql(f"ALTER TABLE db.t SET TBLPROPERTIES ('write.data.path'='{calve.cwd}/outside')")
    said(calve.with_env(CALVE_ALLOWED_LOCATIONS=str(calve.cwd)), command)
    assert all(victim.exists() for victim in victims)


@EACH_COMMAND
@pytest.mark.parametrize(
    "claim",
    [
        "write.data.path",
        "write.metadata.path",
        "write.folder-storage.path",
        "a link",
        "a location above",
        "a location beside",
        "the warehouse",
    ],
)
def test_a_folder_that_only_the_metadata_claims_loses_nothing(calve, command, claim):
    create(calve)
    insert(calve, *([i] for i in range(1, 7)))  # enough for `maintain` to compact
    table, folder = location(calve), calve.cwd / "documents"
    folder = {"a location above": calve.cwd, "the warehouse": calve.warehouse}.get(claim, folder)
    victim = stray(folder / "data" / "thesis.parquet")
    document = json.loads(metadata_file(calve).read_text())
    if claim == "a link":
        (table / "link").symlink_to(folder)
        folder = table / "link"
    if claim.startswith("a location"):
        document["location"] = str(folder)
    else:
        document["properties"][claim if claim.startswith("write.") else "write.data.path"] = str(folder)
    if claim == "a location beside":
        document["properties"]["write.metadata.path"] = str(table / "metadata")
    file = {"snapshot-id": document["snapshots"][0]["snapshot-id"], "file-size-in-bytes": 1}
    document["partition-statistics"] = [file | {"statistics-path": f"{folder}/data/{victim.name}"}]
    edit_metadata(calve, **document)
    before = files_on_disk(calve)
    result = calve.attempt(*COMMANDS[command])
    assert victim.exists()
    assert files_on_disk(calve) == before
    assert result.returncode == (3 if command == "maintain" else 1)
    assert "gc.allowed-locations" in result.stdout + result.stderr


@NAMERS
@pytest.mark.parametrize("voucher", ["the warehouse", "the table's folder", "a setting", "a variable"])
def test_a_data_folder_that_is_vouched_for_is_cleaned(calve, command, voucher):
    home, disk = calve.cwd / "home", calve.cwd / "disk"
    home.mkdir()
    (calve.cwd / "mount").symlink_to(home)
    parent = {"the warehouse": calve.warehouse, "the table's folder": calve.cwd / "mount"}.get(voucher, disk)
    calve.sql(
        f"CREATE TABLE db.t (id BIGINT, g BIGINT, s STRING) LOCATION '{calve.cwd}/mount' "
        f"TBLPROPERTIES ('write.data.path'='{parent}/files')"
    )
    if voucher == "a setting":
        calve = with_setting(calve, "true").with_env(
            PYICEBERG_CATALOG__DEFAULT__GC__ALLOWED_LOCATIONS=f"s3://lake/x, file://{disk}/"
        )
    if voucher == "a variable":
        calve = calve.with_env(CALVE_ALLOWED_LOCATIONS=f"{disk}/files")
    assert one(calve, *COMMANDS["expire"])["files_deleted"] == 0  # the folder is yet to be made
    files = lend(calve, command, lambda file: None)
    said(calve, command)
    assert not any(file.exists() for file in files)


@EACH_COMMAND
@pytest.mark.parametrize("forged", ["/", "the parent"])
def test_a_forged_location_gets_nothing_deleted(calve, command, forged):
    create(calve)
    insert(calve, [2])
    victim = stray(calve.cwd / "data" / "victim.parquet")
    edit_metadata(calve, location="/" if forged == "/" else str(calve.cwd))
    result = calve.attempt(*COMMANDS[command])
    assert result.returncode in (0, 1, 3) and victim.exists(), result


def test_a_table_that_is_registered_by_another_spelling_of_its_folder_is_no_copy(calve):
    home = calve.cwd / "home"
    home.mkdir()
    (calve.cwd / "mount").symlink_to(home)
    calve.sql(f"CREATE TABLE db.t (id BIGINT, g BIGINT, s STRING) LOCATION '{calve.cwd}/mount'")
    insert(calve, [1])
    real = metadata_file(calve).resolve()
    calve.sql(f"DROP TABLE db.t; CALL system.register_table('db.t', '{real}')")
    calve.run("maintain", "db.t")
    insert(calve, [2])
    assert ids(calve) == [1, 2]


def test_a_warehouse_that_is_a_mere_name_vouches_for_no_folder(calve):
    victim = stray(calve.cwd / "sales" / "files" / "victim.parquet")
    calve.sql(f"CREATE TABLE db.t (id BIGINT) TBLPROPERTIES ('write.data.path'='{victim.parent}')")
    named = with_setting(calve, "true").with_env(PYICEBERG_CATALOG__DEFAULT__WAREHOUSE="sales")
    assert "claims the folder" in named.fails("remove-orphans", "db.t", "--location", victim.parent)
    assert victim.exists()


def test_a_file_is_not_added_again_through_a_link(calve):
    create(calve)
    source = calve.cwd / "source"
    source.mkdir()
    pq.write_table(pa.table({"id": [1]}), source / "a.parquet")
    (calve.cwd / "mount").symlink_to(source)
    (source / "latest.parquet").symlink_to("a.parquet")
    assert "are one file" in calve.fails("add-files", "db.t", source)
    (source / "latest.parquet").unlink()
    calve.run("add-files", "db.t", calve.cwd / "mount")
    assert "already in the table" in calve.fails("add-files", "db.t", source)
    assert ids(calve) == [1]


def test_a_commit_does_not_move_a_table_to_a_forged_location(calve):
    create(calve)
    victim = stray(calve.cwd / "documents" / "data" / "victim.parquet")
    edit_metadata(calve, location=str(calve.cwd / "documents"))
    assert "may be a copy" in calve.fails("sql", "INSERT INTO db.t VALUES (1, 1, 'a')")
    calve.fails("remove-orphans", "db.t")
    assert victim.exists()


@pytest.mark.parametrize("catalog", ["sql", "hadoop"])
def test_names_and_partition_values_stay_in_their_folder(calve, catalog):
    deep = replace(calve, warehouse=calve.cwd / "a" / "b" / "warehouse")
    if catalog == "hadoop":
        prefix = "PYICEBERG_CATALOG__DEFAULT__"
        settings = {f"{prefix}TYPE": "hadoop", f"{prefix}WAREHOUSE": str(deep.warehouse)}
        deep = deep.with_env(CALVE_WAREHOUSE="", **settings)
    for name in ("`..`.t", "db.`..`", "`../..`.t", "db.`../../x`", "`..`.`..`.t", f"db.`{calve.cwd}/x`"):
        assert deep.attempt("sql", f"CREATE TABLE {name} (id INT)").returncode in (1, 2), name
    values = ["..", ".", "../../../x", f"{calve.cwd}/x", "%2e%2e%2f", "a\\\\..\\\\b", ""]
    deep.sql("CREATE TABLE db.t (id INT, `../../p` STRING) PARTITIONED BY (`../../p`)")
    deep.sql("INSERT INTO db.t VALUES " + ", ".join(f"(1, '{value}')" for value in values))
    files = data_files(deep)
    assert len({file.resolve().parent for file in files}) == len(values)
    assert {file.resolve().parent.parent for file in files} == {location(deep) / "data"}
    assert all(deep.warehouse in path.parents for path in calve.cwd.rglob("*") if path.is_file())
