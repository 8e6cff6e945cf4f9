"""A file that cannot be read costs only itself."""

import pytest

from bad_files.tables import Table, last_result, skipped
from daemon.helpers import AT_ONCE, Daemon
from default_rule.watch import look

FORMATS = ["paimon", "iceberg"]
KEYED = {"primary-key": "id,p", "bucket": 1}


@pytest.mark.parametrize("format", FORMATS)
def test_one_damaged_file_of_a_hundred_blocks_the_table_until_it_is_mended(spark, maintd, format):
    table = Table(spark, maintd, format)
    bad = table.fill(commits=5, partitions=20)[2][7]
    before = table.rows()
    table.damage(bad)
    maintd.config["rules"] = [{"tables": "*", "options": AT_ONCE}]
    daemon = Daemon(maintd)

    entry = look(daemon, table.name)

    assert table.live_files() == 21
    assert entry["state"] == "blocked"
    assert bad.name in entry["why"]
    assert "maintd check" in entry["next_step"]
    assert skipped(last_result(daemon), "damaged_file") == [bad.name]

    table.mend()
    daemon.until(lambda: look(daemon, table.name)["state"] == "healthy", "noticing the repair")
    assert table.rows() == before


def test_a_bucket_keeps_its_order_around_a_bad_file(spark, maintd):
    table = Table(spark, maintd, "paimon", {"bucket": 1, "bucket-key": "id"})
    [bad] = table.fill(commits=7)[3]
    before = spark.sql(f"SELECT * FROM {table.name}")
    table.damage(bad)

    result = maintd("compact", table.name)

    assert (result["files_removed"], result["files_added"]) == (6, 2)
    assert skipped(result, "damaged_file") == [bad.name]
    table.mend()
    assert spark.sql(f"SELECT * FROM {table.name}") == before


@pytest.mark.parametrize(
    "properties", [{}, pytest.param({"deletion-vectors.enabled": "true"}, marks=pytest.mark.full)], ids=str
)
def test_a_primary_key_bucket_waits_and_the_others_are_merged(spark, maintd, properties):
    table = Table(spark, maintd, "paimon", KEYED | properties)
    bad = [table.insert(range(40), partitions=2, version=version) for version in range(6)][2][0]
    table.damage(bad)

    result = maintd("compact", table.name)

    assert skipped(result, "damaged_file") == [bad.name]
    assert len(skipped(result, "waits_for_file")) == 5
    assert result["files_removed"] == 6
    table.mend()
    assert maintd("compact", table.name)["files_removed"] == 6
    newest = "SELECT id, CAST(id % 2 AS INT), sha2(CAST(id + 5 AS STRING), 256) FROM range(40)"
    assert table.rows() == spark.rows(newest)


def test_the_daemon_merges_the_runs_above_a_bad_file(spark, maintd):
    table = Table(spark, maintd, "paimon", KEYED)
    [bad] = table.insert(range(20))
    maintd("compact", table.name, "--full")  # which moves it to the top level
    for version in range(1, 6):
        table.insert(range(10, 200), version=version)
    spark.sql(f"DELETE FROM {table.name} WHERE id = 3")
    before = table.rows()
    table.damage(bad)
    maintd.config["rules"] = [{"tables": "*", "options": AT_ONCE}]
    daemon = Daemon(maintd)

    daemon.until(lambda: table.live_files() == 2, "merging the newer runs")

    assert look(daemon, table.name)["state"] == "blocked"
    daemon.process.kill()
    table.mend()
    assert table.rows() == before


@pytest.mark.parametrize(
    ("format", "properties"),
    [
        ("paimon", {"deletion-vectors.enabled": "true"}),
        ("iceberg", {"write.delete.mode": "merge-on-read"}),
        ("iceberg", {"write.delete.mode": "merge-on-read", "format-version": 3}),
    ],
    ids=["paimon", "positions", "vectors"],
)
def test_a_file_whose_deletes_cannot_be_read_stays(spark, maintd, format, properties):
    table = Table(spark, maintd, format, properties)
    [victim] = table.fill(commits=6)[1]
    [deletes] = table.files_of(f"DELETE FROM {table.name} WHERE id = 25")
    before = table.rows()
    table.damage(deletes, column="pos")

    result = maintd("compact", table.name)

    assert result["files_removed"] == 5
    assert skipped(result, "damaged_file") == [victim.name]
    assert deletes.name in maintd.stderr
    table.mend()
    assert table.rows() == before


def test_row_ranges_are_merged_around_bad_files(spark, maintd):
    table = Table(spark, maintd, "paimon", {"row-tracking.enabled": "true", "data-evolution.enabled": "true"})
    files = table.fill(commits=8)
    query = f"SELECT _ROW_ID, * FROM {table.name}"
    before = spark.rows(query)
    table.damage(files[2][0])
    table.lose(files[5][0])

    result = maintd("compact", table.name)

    assert (result["files_removed"], result["files_added"]) == (6, 3)
    table.mend()
    assert spark.rows(query) == before


def test_a_bad_vector_that_only_the_commit_reads_costs_only_its_partition(spark, maintd):
    table = Table(spark, maintd, "paimon", {"deletion-vectors.enabled": "true"})
    large, _ = table.insert(range(1000, 21000), partitions=2)
    table.fill(commits=5, partitions=2)
    [index] = table.files_of(f"DELETE FROM {table.name} WHERE id IN (2, 1002)")
    before = table.rows()
    # The large file is not compacted, so no task reads its vector. That ends with its checksum.
    [(vectors,)] = spark.sql(f"SELECT dv_ranges FROM {table.catalog}.db.`t$table_indexes`")
    [(offset, length)] = [vector[1:3] for vector in vectors if vector[0] == large.name]
    table.damage(index, at=offset + 4 + length)

    result = maintd("compact", table.name, "-o", "target-file-size-bytes=400KiB")

    assert (len(skipped(result, "damaged_file")), len(skipped(result, "waits_for_file"))) == (2, 4)
    assert result["files_removed"] == 5
    table.mend()
    assert table.rows() == before
