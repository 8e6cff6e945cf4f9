"""Iceberg's REST protocol, against Java's servlet."""

from pathlib import Path

import pytest
from pyiceberg.catalog.rest import RestCatalog

from harness.rows import arrow_rows
from iceberg.helpers import Table


@pytest.mark.parametrize("storage", ["on_disk", pytest.param("on_s3", marks=pytest.mark.full)])
def test_spark_and_pyiceberg_go_on_after_a_compaction(spark, maintd, request, storage):
    server = request.getfixturevalue(storage)
    t = Table(spark, maintd, server.catalog(spark), "id INT, p STRING PARTITIONED BY p")
    t.insert("(1, 'a')", "(2, 'a')", "(3, 'b')")

    result = t.compact()

    assert (result["files_removed"], result["snapshot_ids"]) == (2, [str(t.snapshot)])
    t.check_totals()
    t.insert("(4, 'b')")
    python = RestCatalog("python", uri=server.uri, **t.catalog.settings.get("properties", {})).load_table("db.t")
    python.append(python.scan(row_filter="id = 4").to_arrow())
    assert maintd("compact", t.location, "--full")["files_removed"] == 3
    t.expire()
    assert t.rows() == [(1, "a"), (2, "a"), (3, "b"), (4, "b"), (4, "b")]
    assert arrow_rows(python.refresh().scan().to_arrow()) == t.rows()


@pytest.mark.full
def test_a_folder_is_found_through_a_catalog_whose_warehouse_is_only_a_name(spark, maintd, on_s3):
    catalog = on_s3.catalog(spark)
    spark.sql(f"CREATE TABLE {catalog.table('t')} (id INT) USING iceberg")
    maintd.add_catalog(catalog, warehouse="lake")

    assert maintd("inspect", catalog.location("t"))["table"] == catalog.table("t")


def test_a_branch_keeps_its_retention(spark, maintd, on_disk):
    t = Table(spark, maintd, on_disk.catalog(spark), "id INT")
    t.insert("(1)", "(2)")
    t.sql("ALTER TABLE {t} CREATE BRANCH audit RETAIN 9 DAYS WITH SNAPSHOT RETENTION 3 SNAPSHOTS 2 DAYS")
    main = t.snapshot

    [id] = t.compact("--branch", "audit")["snapshot_ids"]

    columns = "snapshot_id, max_reference_age_in_ms, min_snapshots_to_keep, max_snapshot_age_in_ms"
    day = 24 * 3600 * 1000
    assert spark.sql(f"SELECT {columns} FROM {t.name}.refs WHERE name = 'audit'") == [(int(id), 9 * day, 3, 2 * day)]
    assert t.snapshot == main
    assert t.rows("VERSION AS OF 'audit'") == [(1,), (2,)]


def test_nested_namespaces_and_odd_names_in_pages(spark, maintd, on_disk):
    catalog = on_disk.catalog(spark)
    maintd.add_catalog(catalog, properties={"rest-page-size": "1"})
    spark.sql(f"CREATE NAMESPACE {catalog}.deep.`é r`")
    odd = f"{catalog}.deep.`é r`.`a+b c%&?`"
    for name in (odd, catalog.table("x"), catalog.table("y"), catalog.table("z")):
        spark.sql(f"CREATE TABLE {name} (id INT) USING iceberg")
    for id in (1, 2):
        spark.sql(f"INSERT INTO {odd} VALUES ({id})")
    spark.sql(f"ALTER TABLE {catalog.table('z')} RENAME TO db.renamed")

    listed = str(maintd("tables"))

    assert all(name in listed for name in (odd.replace("`", ""), "db.x", "db.y", "db.renamed"))
    assert maintd("compact", odd.replace("`", ""), "--full")["files_removed"] == 2
    assert spark.rows(f"SELECT * FROM {odd}") == [(1,), (2,)]
    assert catalog.table("renamed") in str(maintd("inspect", catalog.location("z")))
    assert "no table" in maintd("inspect", catalog.table("z"), expect=2)["error"]["message"]


def test_row_ids_survive_and_later_rows_get_new_ones(spark, maintd, on_disk):
    properties = {"format-version": "3", "write.delete.mode": "merge-on-read"}
    t = Table(spark, maintd, on_disk.catalog(spark), "id INT", properties)
    t.insert("(1), (2)", "(3)")
    t.sql("DELETE FROM {t} WHERE id = 1")
    lineage = f"SELECT id, _row_id, _last_updated_sequence_number FROM {t.name}"
    before = spark.rows(lineage)

    assert t.compact()["files_added"] == 1

    t.insert("(4)")
    *old, new = spark.rows(lineage)
    assert old == before
    assert new[1] >= t.java.snapshot(t.java.currentSnapshot().parentId()).firstRowId() + 2


def test_lost_statistics_are_made_again_or_dropped(spark, maintd, on_disk):
    t = Table(spark, maintd, on_disk.catalog(spark), "id INT, p STRING PARTITIONED BY p")
    t.insert("(1, 'a')")
    for _ in range(2):
        first, second = maintd("analyze", t.name)["files"]
        for file in (first, second):
            Path(file.removeprefix("file:")).unlink()

    assert len(maintd("check", t.name, "--drop-missing")["files"]) == 2
    assert list(t.java.statisticsFiles()) == list(t.java.partitionStatisticsFiles()) == []


def test_statistics_reach_java(spark, maintd, on_disk):
    t = Table(spark, maintd, on_disk.catalog(spark), "id INT, p STRING PARTITIONED BY p")
    t.insert("(1, 'a'), (2, 'a'), (3, 'b')")

    maintd("analyze", t.name, "--columns", "id")

    [sketches], [partitions] = t.java.statisticsFiles(), t.java.partitionStatisticsFiles()
    assert sketches.snapshotId() == partitions.snapshotId() == t.snapshot
    assert [blob.properties()["ndv"] for blob in sketches.blobMetadata()] == ["3"]
