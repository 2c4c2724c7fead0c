"""The slips of a new user, each of which gets a hint."""


def test_a_configured_catalog_that_is_not_the_default_is_pointed_out(calve, tmp_path):
    calve.write(
        ".pyiceberg.yaml",
        f"catalog:\n  lake:\n    uri: sqlite:///{tmp_path}/lake.db\n    warehouse: {tmp_path}/lake\n",
    )
    user = calve.with_env(CALVE_WAREHOUSE="")
    user.sql("CREATE TABLE db.t (id INT)", "--catalog", "lake")
    assert "--catalog chooses among lake" in user.run("list").stderr
    assert "the file has lake" in user.fails("list", "--catalog", "lak", code=2)
    assert "it is db.t" in user.fails("describe", "lake.db.t", "--catalog", "lake")
    user.sql("CREATE TABLE db.local (id INT)")
    assert user.run("list").stderr == ""


def test_a_key_with_a_stray_space_is_pointed_out(calve):
    calve.sql("CREATE TABLE db.t (email STRING); INSERT INTO db.t VALUES ('a@x'), ('b@x'), ('à')")
    for key in ("a@x ", " a@x", "a@x\u00a0"):
        keys = calve.write("keys.csv", f"email\n{key}\n{key}\n")
        assert calve.run("delete-keys", "db.t", keys, "--key", "email").stderr.count("ends with a space") == 1
    keys = calve.write("keys.csv", "email\na@x \nà\n")
    assert "warning" not in calve.run("delete-keys", "db.t", keys, "--key", "email", "--trim").stderr
    assert calve.column("SELECT email FROM db.t") == ["b@x"]
