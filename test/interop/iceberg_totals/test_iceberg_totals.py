"""Summaries, tallies and clustered manifests, against Java's metadata tables."""

import json
from datetime import datetime
from pathlib import Path

import pytest

from iceberg.helpers import HERE, Table

MERGE_ON_READ = {"write.delete.mode": "merge-on-read"}


@pytest.fixture
def create(spark, maintd):
    def make(definition, properties=None, type="hadoop"):
        return Table(spark, maintd, spark.iceberg_catalog(type=type), definition, properties)

    return make


def entries(t):
    """All that Java reads of each live file, with what it inherits."""
    columns = "snapshot_id, sequence_number, file_sequence_number, to_json(data_file)"
    return t.spark.rows(f"SELECT {columns} FROM {t.name}.entries WHERE status < 2")


def cluster(t, *flags):
    """Clusters the manifests, which changes no entry, and has no more to do the second time."""
    before = entries(t)
    result = t.maintd("compact-manifests", t.name, *flags)
    assert len(result["snapshot_ids"]) == 1
    assert entries(t) == before
    assert t.maintd("compact-manifests", t.name, *flags)["snapshot_ids"] == []
    return result


def check_partitions(t):
    theirs = t.spark.rows(
        "SELECT CAST(partition.p AS STRING), spec_id, record_count, file_count, total_data_file_size_in_bytes,"
        " position_delete_file_count + equality_delete_file_count, position_delete_record_count,"
        f" equality_delete_record_count, unix_millis(last_updated_at) FROM {t.name}.partitions"
    )
    keys = "spec_id record_count file_count file_size_in_bytes delete_file_count deleted_record_count".split()
    ours = [
        (p["partition"]["p"], *(p[key] for key in keys), p["equality_delete_record_count"], millis(p))
        for p in t.maintd("partitions", t.name)["partitions"]
    ]
    assert sorted(ours, key=str) == sorted(theirs, key=str)
    assert t.maintd.stderr == ""


def millis(partition):
    time = partition["last_file_creation_time"]
    return time and round(datetime.fromisoformat(time).timestamp() * 1000)


@pytest.mark.parametrize("version", [pytest.param(2, marks=pytest.mark.full), 3])
def test_data_and_delete_manifests_are_clustered_under_java(create, spark, maintd, version):
    t = create("id INT, p INT PARTITIONED BY p", {"format-version": version, **MERGE_ON_READ})
    t.insert("(1, 2), (2, 2), (3, 1)", "(4, NULL), (5, 1), (6, 1)", "(7, 2), (8, 2)")
    check_partitions(t)
    t.sql("DELETE FROM {t} WHERE id IN (1, 5)")
    spark.load(HERE / "Tables.java").deleteWhereId(t.java, 7, 0, [2])
    t.insert("(7, 2)")
    t.sql("ALTER TABLE {t} ALTER COLUMN p TYPE BIGINT")
    t.insert("(9, 1)")
    check_partitions(t)
    query = f"SELECT *{', _row_id, _last_updated_sequence_number' if version == 3 else ''} FROM {t.name}"
    rows, before = spark.rows(query), t.snapshot

    assert cluster(t)["manifests_added"] == 2
    assert spark.rows(query) == rows
    assert t.rows("WHERE p = 1") == [(3, 1), (6, 1), (9, 1)]
    assert t.java.currentSnapshot().operation() == "replace"
    check_partitions(t)

    history = maintd("snapshots", t.name)["snapshots"]
    totals = "summary['total-data-files'], summary['total-files-size']"
    assert [(int(s["id"]), str(s["num_files"]), str(s["total_file_size_in_bytes"])) for s in history] == spark.sql(
        f"SELECT snapshot_id, {totals} FROM {t.name}.snapshots ORDER BY committed_at"
    )
    file = Path(t.metadata_file.removeprefix("file:"))
    stored = file.read_bytes()
    metadata = json.loads(stored)
    for snapshot in metadata["snapshots"]:
        del snapshot["summary"]["total-files-size"], snapshot["summary"]["total-data-files"]
    file.write_text(json.dumps(metadata))
    assert {s["num_files"] for s in maintd("snapshots", t.name)["snapshots"]} == {None}
    assert maintd("snapshots", t.name, "--derive")["snapshots"] == history
    file.write_bytes(stored)

    t.insert("(10, 3)")
    t.java.manageSnapshots().rollbackTo(before).commit()
    cluster(t)
    t.sql("DELETE FROM {t} WHERE id = 2")
    t.insert("(11, 3)")
    t.expire()
    assert [row for row in spark.rows(query) if row[0] != 11] == [row for row in rows if row[0] != 2]
    check_partitions(t)


def test_manifests_of_other_writers_versions_and_specs_are_clustered(create):
    t = create("id INT, p DECIMAL(4, 1) PARTITIONED BY p", {"format-version": 1}, type="jdbc")
    t.insert("(1, 1.5)", "(2, 2.5), (3, 1.5)")
    cluster(t)
    t.insert("(4, 2.5)")
    t.sql("ALTER TABLE {t} SET TBLPROPERTIES ('format-version' = '2')")
    t.compact("--partitions", "p=1.5")
    t.sql("ALTER TABLE {t} ALTER COLUMN p TYPE DECIMAL(20, 1)")
    t.insert("(5, 123456789012.5)")
    t.sql("ALTER TABLE {t} ADD PARTITION FIELD bucket(2, id)")
    t.insert("(6, 1.5)", "(7, 1.5)")
    rows = t.rows()

    cluster(t)
    assert t.spark.rows(f"SELECT partition_spec_id FROM {t.name}.manifests") == [(0,), (1,)]
    assert t.rows() == rows == t.python_rows()
    assert t.rows("WHERE p = 1.5") == [row for row in rows if row[1] == 1.5]
    t.check_totals()
    check_partitions(t)


@pytest.mark.full
def test_manifests_at_the_target_size_cover_separate_ranges(create):
    properties = {"commit.manifest.target-size-bytes": 16384, "commit.manifest-merge.enabled": "false"}
    t = create("id BIGINT, p INT, text STRING PARTITIONED BY p", properties)
    t.sql(*4 * ["INSERT INTO {t} SELECT id, id, uuid() FROM range(250)"])

    assert cluster(t, "--memory-limit", "256KiB")["manifests_added"] > 1
    summaries = t.spark.sql(f"SELECT partition_summaries FROM {t.name}.manifests")
    ranges = sorted((int(lower), int(upper)) for [[(_, _, lower, upper)]] in summaries)
    edges = [edge for pair in ranges for edge in pair]
    assert edges == sorted(edges)
    check_partitions(t)


@pytest.mark.full
def test_manifests_are_clustered_beside_a_busy_writer(create, java, maintd):
    t = create("id INT", {"commit.manifest.min-count-to-merge": 10, "commit.retry.num-retries": 100})
    settings = ("type=hadoop", f"warehouse={t.catalog.warehouse}")
    writer = java.start(HERE / "Appender.java", t.catalog.name, "prompt", *settings)
    writer.wait_for_line("acknowledged 2")
    commits = 0
    while commits < 10:
        assert writer.running
        commits += len(maintd("compact-manifests", t.name)["snapshot_ids"])
    writer.wait()
    assert t.rows() == [(int(line.split()[1]),) for line in writer.lines() if line.startswith("acknowledged")]
    t.check_totals()
