"""Java reads our Theta sketches, gets the same counts, and can merge them with its own."""

from pathlib import Path

import pytest

from iceberg.helpers import Table, contents
from iceberg.test_live_writer import PATIENT, start_appender

TYPES = [
    *("boolean", "long", "float", "double", "date", "time", "timestamp", "timestamptz", "string", "uuid", "binary"),
    *("fixed[5]", "decimal(3,1)", "decimal(18,4)", "decimal(38,10)"),
]


def analyze(t, *flags, expect=0):
    return t.maintd("analyze", t.name, *flags, expect=expect)


def agreed_counts(t, oracle) -> dict[str, int]:
    """Our counts, once they equal Java's and a union with Java's sketch of the same rows adds nothing."""
    found = {name: list(figures) for name, figures in oracle.sketches(t.java, 0).items()}
    assert found == {name: [figures[0]] * 4 for name, figures in found.items()}
    return {name: figures[0] for name, figures in found.items()}


def test_every_type_hashes_as_in_java(create, api, oracle):
    t = create("id INT, nested ARRAY<INT>")
    for i, type in enumerate(TYPES):
        api.addColumn(t.java, f"c{i}", type)
    api.append(t.java, 1, 300)
    result = analyze(t)
    small = agreed_counts(t, oracle)
    assert small == {c["name"]: c["distinct_count"] for c in result["columns"]}
    assert len(small) == len(TYPES) + 1
    assert [skip["code"] for skip in result["skipped"]] == ["column_type"]
    assert {name: figures[3] for name, figures in oracle.sketches(t.java, 50).items()} == {
        name: count + 50 for name, count in small.items()
    }

    api.append(t.java, 1, 9000)  # The same seed repeats the first 300 rows.
    result = analyze(t)
    assert (result["incremental_columns"], result["rows_read"]) == (True, 9000)
    assert agreed_counts(t, oracle)["id"] == pytest.approx(9000 * 6 / 7, 0.05)  # One in seven is null.


@pytest.mark.parametrize("type", ["hadoop", pytest.param("jdbc", marks=pytest.mark.full)])
def test_spark_plans_with_our_counts_and_goes_on_writing_and_expiring(create, oracle, spark, type):
    t = create("id INT, one INT, nothing INT, s STRING PARTITIONED BY s", type=type)
    t.sql("INSERT INTO {t} SELECT id % 37, 1, NULL, string(id % 3) FROM range(0, 100, 1, 1)")
    snapshot = t.snapshot
    files = analyze(t)["files"]
    assert t.snapshot == snapshot
    assert agreed_counts(t, oracle) == {"id": 37, "one": 1, "nothing": 0, "s": 3}
    spark.set("spark.sql.cbo.enabled", "true")
    planned = spark.session.sql(f"SELECT id FROM {t.name}").queryExecution().optimizedPlan().stats().attributeStats()
    assert planned.head()._2().distinctCount().toString() == "Some(37)"

    before = contents(t.catalog.warehouse)
    assert analyze(t)["files"] == []
    assert contents(t.catalog.warehouse) == before

    t.insert("(100, 1, NULL, 'x')")
    t.expire()
    assert len(t.rows()) == len(t.python_rows()) == 101
    assert [Path(file.removeprefix("file:")).exists() for file in files] == [False, False]


def test_sparks_own_sketches_of_the_snapshot_are_kept(create, oracle):
    t = create("id INT, s STRING")
    t.insert("(1, 'a'), (2, 'a'), (3, 'b')")
    t.call("compute_table_stats", ", columns => array('s')")
    assert [c["name"] for c in analyze(t)["columns"]] == ["id"]
    assert agreed_counts(t, oracle) == {"id": 3, "s": 2}


def test_all_rows_are_read_again_after_a_delete_or_a_wider_type(create, oracle):
    t = create("id INT")
    t.insert("(1), (2)", "(3)")
    analyze(t)
    t.compact()
    assert analyze(t)["rows_read"] == 0
    t.sql("DELETE FROM {t} WHERE id = 1")
    assert analyze(t)["rows_read"] == 2
    assert agreed_counts(t, oracle) == {"id": 2}
    t.sql("ALTER TABLE {t} ALTER COLUMN id TYPE BIGINT")
    t.insert("(2), (4)")
    assert analyze(t)["rows_read"] == 4
    assert agreed_counts(t, oracle) == {"id": 3}


@pytest.mark.parametrize("version", [2, 3])
def test_deleted_rows_do_not_count(create, api, oracle, version):
    t = create("id INT, s STRING", {"format-version": version, "write.delete.mode": "merge-on-read"})
    t.sql("INSERT INTO {t} SELECT id, string(id) FROM range(0, 20, 1, 1)", "DELETE FROM {t} WHERE id < 3")
    api.deleteWhereId(t.java, 7, 0, [])
    analyze(t, "--columns", "s")
    assert agreed_counts(t, oracle) == {"s": 16}


@pytest.mark.full
def test_a_rest_catalog_on_an_object_store_takes_both_files(spark, maintd, on_s3, oracle):
    t = Table(spark, maintd, on_s3.catalog(spark), "id INT, p STRING PARTITIONED BY p")
    t.insert("(1, 'a'), (2, 'b')")
    analyze(t, "--columns", "id")
    analyze(t)
    t.insert("(3, 'b')")
    result = analyze(t)
    assert (result["incremental_columns"], result["incremental_partitions"]) == (True, True)
    assert agreed_counts(t, oracle) == {"id": 3, "p": 2}
    assert list(oracle.partitions(t.java)) == list(oracle.fromScratch(t.java))
    assert analyze(t)["files"] == []


def test_a_branch_has_statistics_of_its_own(create):
    t = create("id INT")
    t.insert("(1)")
    t.sql("ALTER TABLE {t} CREATE BRANCH b", "INSERT INTO {t}.branch_b VALUES (2), (3)")
    assert analyze(t, "--branch", "b")["columns"][0]["distinct_count"] == 3
    assert [file.snapshotId() for file in t.java.statisticsFiles()] == [t.java.snapshot("b").snapshotId()]


@pytest.mark.full
@pytest.mark.parametrize("type", ["hadoop", "jdbc"])
def test_statistics_land_beside_a_busy_writer(create, java, type):
    t = create("id INT", PATIENT, type=type)
    writer = start_appender(java, t, "slow")
    writer.wait_for_line("acknowledged 2")
    ours = []
    while len(ours) < 30:
        assert writer.running, writer.stderr
        ours += analyze(t)["files"]
    writer.wait()
    assert t.rows() == [(int(line.split()[1]),) for line in writer.lines() if line.startswith("acknowledged")]
    assert {file.path() for file in t.java.statisticsFiles()} == set(ours)
