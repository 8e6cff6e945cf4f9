"""Spark and maintd share a Paimon REST catalog, with the tables on MinIO."""

import json
import urllib.request

import pytest

from iceberg_rest.gateway import WHEN_APPLIED, compact_through_a_timeout


def kinds(table) -> list[str]:
    return [kind for _, kind in table.spark.rows(f"SELECT snapshot_id, commit_kind FROM {table.system('snapshots')}")]


def catalog_partitions(table) -> list[tuple]:
    """What the server has added up from Java's reports and ours."""
    settings, found, token = table.catalog.settings, [], "0"
    while token:
        url = f"{settings['uri']}/v1/main/databases/db/tables/t/partitions?pageToken={token}"
        request = urllib.request.Request(url, headers={"Authorization": f"Bearer {settings['properties']['token']}"})
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as reply:
            page = json.load(reply)
        found += [(p["recordCount"], p["fileCount"], p["fileSizeInBytes"]) for p in page["partitions"]]
        token = page.get("nextPageToken")
    return sorted(found)


def test_spark_goes_on_and_the_catalogs_figures_stay_exact(table, maintd):
    table.create("id INT, p STRING, day DATE", "p, day")
    values = "(1, 'a/b c', DATE '2026-01-02'), (2, NULL, NULL), (3, 'é', DATE '1960-01-01')"
    table.insert(values)
    table.alter("ADD COLUMN note STRING")
    table.insert("(4, 'a/b c', DATE '2026-01-02', 'x'), (5, NULL, NULL, 'y'), (6, 'é', DATE '1960-01-01', 'z')")
    before = table.rows()

    assert str(table) in str(maintd("tables"))
    assert table.compact()["files_removed"] == 6

    assert table.rows() == before
    table.insert("(7, NULL, NULL, NULL)")
    counted = "SELECT sum(record_count), count(*), sum(file_size_in_bytes)"
    assert catalog_partitions(table) == table.spark.rows(f"{counted} FROM {table.system('files')} GROUP BY partition")
    table.expire()
    assert table.rows() == [*before, (7, None, None, None)]


@pytest.mark.parametrize("applied", WHEN_APPLIED)
def test_a_commit_that_is_answered_504_lands_once(table, gateway, applied):
    table.create("id INT").insert("(1)", "(2)")

    compact_through_a_timeout(table, gateway, applied)

    table.insert("(3)")
    assert kinds(table) == ["APPEND", "APPEND", "COMPACT", "APPEND"]
    assert table.rows() == [(1,), (2,), (3,)]


def test_two_committers_start_from_one_snapshot_on_s3(table, gateway, maintd):
    table.create("id INT").insert("(1)", "(2)")
    replies = gateway.start_together()

    compaction = maintd.start("compact", table, "--full")
    compaction.wait_until(lambda: len(gateway.faults) == 1, "committing")
    table.insert("(3)")
    compaction.wait()

    assert sorted(json.loads(reply)["success"] for reply in replies) == [False, True]
    assert sorted(kinds(table)[2:]) == ["APPEND", "COMPACT"]
    assert table.rows() == [(1,), (2,), (3,)]
    assert len(table.files()) == 2


@pytest.mark.full
def test_a_branch_is_compacted_by_itself(table, spark):
    table.create("id INT").insert("(1)")
    table.call("create_branch", "branch => 'b'")
    branch = table.system("branch_b")
    for id in (2, 3):
        spark.sql(f"INSERT INTO {branch} VALUES ({id})")

    assert table.compact("--branch", "b")["files_removed"] == 2

    spark.sql(f"INSERT INTO {branch} VALUES (4)")
    assert spark.rows(f"SELECT * FROM {branch}") == [(2,), (3,), (4,)]
    assert kinds(table) == ["APPEND"]


@pytest.mark.full
def test_an_external_table_is_as_safe_as_its_storage(table, maintd, bucket):
    table.spark.sql(f"CREATE TABLE {table} (id INT) USING paimon LOCATION '{bucket.url}/outside'")
    table.insert("(1)", "(2)")
    properties = table.catalog.settings["properties"] | bucket.properties
    maintd.add_catalog(table.catalog, properties=properties)
    assert "allow_unlocked_commits" in table.compact(expect=4)["error"]["message"]

    maintd.add_catalog(table.catalog, properties=properties, allow_unlocked_commits=True)

    assert table.compact()["files_removed"] == 2
    assert table.rows() == [(1,), (2,)]
    assert len(table.files()) == 1


@pytest.mark.full
def test_spark_appends_throughout_compactions(table, maintd):
    table.create("id INT").insert("(0)", "(1)")
    for id in range(2, 22, 2):
        compaction = maintd.start("compact", table, "--full")
        table.insert(f"({id})", f"({id + 1})")
        compaction.wait()

    assert kinds(table).count("COMPACT") >= 5
    assert table.rows() == [(id,) for id in range(22)]


@pytest.mark.full
def test_every_kind_of_commit_on_a_primary_key_table(table, maintd):
    table.create("id INT, version INT", options={"primary-key": "id", "bucket": "1"})
    table.insert("(1, 0), (2, 0)", "(1, 1)")

    assert maintd("compact", table, "--full")["files_removed"] == 2
    table.insert("(2, 2)")
    assert len(maintd("compact-manifests", table)["snapshot_ids"]) == 1
    maintd("analyze", table, "--columns", "id")

    assert table.spark.value(f"SELECT mergedRecordCount FROM {table.system('statistics')}") == 2
    table.insert("(3, 3)")
    assert table.rows() == [(1, 1), (2, 2), (3, 3)]
    assert catalog_partitions(table) == table.files("sum(record_count), count(*), sum(file_size_in_bytes)")
