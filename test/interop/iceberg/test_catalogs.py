"""Catalogs and stores."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness.process import free_port


def compacts_and_java_goes_on(t):
    t.insert("(1, 'a/b')", "(2, 'a/b')", "(3, 'c')")
    assert t.compact()["files_removed"] == 2
    t.insert("(4, 'c')")
    t.expire()
    assert t.rows() == [(1, "a/b"), (2, "a/b"), (3, "c"), (4, "c")]


DEFINITION = "id INT, p STRING PARTITIONED BY p"


@pytest.mark.parametrize("scheme", ["s3", "s3a"])
def test_a_sql_catalog_on_s3_keeps_the_tables_spelling(create, bucket, scheme):
    t = create(DEFINITION, type="jdbc", on=bucket, options={"warehouse": f"{scheme}://{bucket.name}/lake"})

    compacts_and_java_goes_on(t)

    assert all(path.startswith(f"{scheme}://{bucket.name}/lake/db/t/data/p=") for (path,) in t.files())
    assert t.python_rows() == t.rows()


def test_a_filesystem_catalog_on_s3_needs_consent(create, bucket, maintd):
    t = create(DEFINITION, on=bucket)
    t.insert("(1, 'a')", "(2, 'a')")
    before = bucket.keys()

    assert "allow_unlocked_commits" in t.compact(expect=4)["error"]["message"]
    assert bucket.keys() == before

    maintd.add_catalog(t.catalog, allow_unlocked_commits=True)
    assert t.compact()["files_removed"] == 2
    t.insert("(3, 'a')")
    assert [id for id, _ in t.rows()] == [1, 2, 3]


def test_views_and_other_names_in_a_sql_catalog(create, maintd):
    t = create(DEFINITION, type="jdbc", options={"jdbc.schema-version": "V1"})
    t.sql(f"CREATE VIEW {t.catalog}.db.v AS SELECT 1")
    settings = maintd.config["catalogs"].pop(t.catalog.name)
    maintd.config["catalogs"]["lake"] = settings | {"uri": "jdbc:" + settings["uri"]}
    t.insert("(1, 'a')", "(2, 'a')")

    message = maintd("compact", "lake.db.t", expect=2)["error"]["message"]
    assert t.catalog.name in message and "catalog-name" in message

    maintd.config["catalogs"]["lake"]["properties"] = {"catalog-name": t.catalog.name}
    listed = str(maintd("tables"))
    assert "lake.db.t" in listed and "db.v" not in listed
    assert maintd("compact", "lake.db.t", "--full")["files_removed"] == 2
    assert len(t.files()) == 1


@pytest.fixture
def postgres():
    """Yields host:port/database of a new server, which does not run as root."""
    installed = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    assert installed, "install PostgreSQL's server"
    port, user = free_port(), "postgres" if os.getuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def run(program, *args):
            command = [Path(installed).resolve().with_name(program), "-D", folder, *args]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "-A", "trust", "-N", "-U", "lake")
        run("pg_ctl", "-w", "-o", f"-p {port} -c listen_addresses=127.0.0.1 -c unix_socket_directories=''", "start")
        try:
            yield f"127.0.0.1:{port}/postgres"
        finally:
            run("pg_ctl", "-m", "immediate", "stop")


@pytest.mark.full
def test_a_sql_catalog_on_postgresql(create, maintd, postgres):
    t = create(DEFINITION, type="jdbc", options={"uri": f"jdbc:postgresql://{postgres}", "jdbc.user": "lake"})
    maintd.add_catalog(t.catalog, uri=f"jdbc:postgresql://{postgres}", properties={"jdbc.user": "lake"})
    compacts_and_java_goes_on(t)

    maintd.add_catalog(t.catalog, uri=f"postgres://lake@{postgres}")
    assert t.compact()["files_removed"] == 2
