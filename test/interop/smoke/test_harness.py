"""The harness itself works, so that a failure elsewhere points at maintd."""

import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import pytest
from pyiceberg.table import StaticTable

from harness import tools
from harness.rows import arrow_rows
from harness.spark import SparkError

ECHO = Path(__file__).with_name("Echo.java")


@pytest.mark.parametrize("storage", ["disk", "minio"])
@pytest.mark.parametrize("kind", ["paimon", "hadoop", "jdbc"])
def test_spark_writes_and_reads(spark, request, kind, storage):
    on = request.getfixturevalue("bucket") if storage == "minio" else None
    catalog = spark.paimon_catalog(on) if kind == "paimon" else spark.iceberg_catalog(on, type=kind)
    table = catalog.table("t")
    spark.sql(f"CREATE TABLE {table} (id INT, name STRING) USING {catalog.format}")
    spark.sql(f"INSERT INTO {table} VALUES (10, 'ten'), (2, NULL)")
    spark.sql(f"INSERT INTO {table} VALUES (3, 'three')")

    assert spark.rows(f"SELECT * FROM {table}") == [(2, None), (3, "three"), (10, "ten")]
    files = [f"{on.url}/{key}" for key in on.keys()] if on else map(str, Path(catalog.warehouse).rglob("*"))
    assert sum(file.startswith(catalog.location("t")) and file.endswith(".parquet") for file in files) == 2


def test_procedures_and_java_apis_of_both_formats_work_in_one_session(spark):
    paimon, iceberg = spark.paimon_catalog(), spark.iceberg_catalog()
    for catalog in (paimon, iceberg):
        spark.sql(f"CREATE TABLE {catalog.table('t')} (id INT) USING {catalog.format}")
        spark.sql(f"INSERT INTO {catalog.table('t')} VALUES (1)")
        spark.sql(f"INSERT INTO {catalog.table('t')} VALUES (2)")

    spark.sql(f"CALL {paimon}.sys.expire_snapshots(table => 'db.t', retain_max => 1, retain_min => 1)")
    spark.sql(f"CALL {iceberg}.system.rewrite_data_files(table => 'db.t', options => map('rewrite-all', 'true'))")

    assert spark.paimon_table(paimon.table("t")).snapshotManager().earliestSnapshotId() == 2
    assert spark.iceberg_table(iceberg.table("t")).currentSnapshot().operation() == "replace"


def test_spark_and_arrow_give_every_type_the_same_form(spark):
    values = {
        "true": True,
        "9223372036854775807": 2**63 - 1,
        "float(0.1)": 0.10000000149011612,
        "array(double('NaN'), double('-0.0'), double('-Infinity'), NULL)": ("NaN", "-0.0", float("-inf"), None),
        "12345678901234567890.12": Decimal("12345678901234567890.12"),
        "'é😀'": "é😀",
        "X'00ff'": b"\x00\xff",
        "DATE '0001-02-03'": "0001-02-03",
        "TIMESTAMP '2026-01-02 03:04:05+01:00'": "2026-01-02T02:04:05.000000Z",
        "TIMESTAMP_NTZ '1969-12-31 23:59:59.000001'": "1969-12-31T23:59:59.000001",
        "map('b', array(named_struct('x', 1, 'y', 'z')), 'a', NULL)": (("a", None), ("b", ((1, "z"),))),
    }
    catalog = spark.iceberg_catalog()
    columns = ", ".join(f"{expression} AS c{index}" for index, expression in enumerate(values))
    spark.sql(f"CREATE TABLE {catalog.table('t')} USING iceberg AS SELECT {columns}")
    metadata = spark.iceberg_table(catalog.table("t")).operations().current().metadataFileLocation()

    assert spark.rows(f"SELECT * FROM {catalog.table('t')}") == [tuple(values.values())]
    assert arrow_rows(StaticTable.from_metadata(metadata).scan().to_arrow()) == [tuple(values.values())]


@pytest.mark.parametrize("kind", ["hadoop", "jdbc"])
def test_maintd_is_given_sparks_catalog_and_its_credentials(spark, maintd, bucket, kind):
    catalog = spark.iceberg_catalog(bucket, type=kind)
    spark.sql(f"CREATE TABLE {catalog.table('t')} USING iceberg AS SELECT 1 AS id")
    maintd.add_catalog(catalog)

    assert maintd("inspect", catalog.table("t"))["num_files"] == 1
    with pytest.raises(AssertionError, match="exited with code 2, not 0"):
        maintd("inspect", "--no-such-flag")


def test_a_failed_statement_raises_javas_message(spark):
    with pytest.raises(SparkError, match="TABLE_OR_VIEW_NOT_FOUND"):
        spark.sql("SELECT * FROM nowhere")


def test_a_class_loads_into_the_running_jvm(spark):
    assert spark.load(ECHO).simpleName("org.apache.iceberg.Table") == "Table"


@pytest.mark.parametrize(
    ("engine", "name"),
    [
        ("spark", "org.apache.paimon.Snapshot"),
        pytest.param("flink", "org.apache.paimon.flink.FlinkCatalog", marks=pytest.mark.full),
        pytest.param("flink", "org.apache.iceberg.flink.FlinkCatalog", marks=pytest.mark.full),
    ],
)
def test_a_java_program_runs_on_the_engines_class_path(java, engine, name):
    program = java.start(ECHO, name, engine=engine)
    program.send("hello")
    program.wait_for_line("hello")
    program.wait()
    assert program.lines() == [name.rpartition(".")[2], "hello"]


def test_a_child_dies_when_the_test_run_is_killed(tmp_path):
    # The child holds a lock for as long as it lives.
    child = "import fcntl, time; f = open('lock', 'w'); fcntl.flock(f, fcntl.LOCK_EX); print('held'); time.sleep(120)"
    parent = f"""
import os, pathlib, sys
from harness.process import Process
child = Process([sys.executable, "-uc", {child!r}], pathlib.Path(sys.argv[1]), os.environ)
child.wait_for_line("held")
os.kill(os.getpid(), 9)
"""
    assert subprocess.run([sys.executable, "-c", parent, tmp_path], cwd=tools.INTEROP).returncode == -9
    take_lock = "import fcntl; fcntl.flock(open('lock'), fcntl.LOCK_EX)"
    subprocess.run([sys.executable, "-c", take_lock], cwd=tmp_path, timeout=60, check=True)
