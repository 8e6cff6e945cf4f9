"""Primary-key tables as Spark users have them."""

import pyarrow.parquet as pq
import pytest


def test_an_upgraded_file_keeps_its_statistics_and_survives_expiry(table):
    table.create("id INT, v STRING", options={"manifest.delete-file-drop-stats": "true"})
    table.insert("(1, 'a'), (2, 'b')")
    entry = "file_path, min_key, max_key, min_value_stats, max_value_stats, null_value_counts, creation_time"
    before = table.files(entry)

    assert table.compact("--full")["rows_written"] == 0

    table.expire()
    assert (table.files(entry), table.levels()) == (before, {5})
    assert table.rows() == table.spark.rows(f"SELECT * FROM {table.system('ro')}") == [(1, "a"), (2, "b")]


def test_only_overlapping_and_small_files_are_rewritten(table):
    table.create("id INT, v STRING", options={"target-file-size": "1mb", "compaction.small-file-ratio": "0.005"})
    table.write(1, 1, 2000, range(1000, 9000))
    [(large,)] = table.files()
    table.write(2, 2, 20, range(30))
    table.write(3, 2, 20, range(10_000, 10_030), "+I -D")
    before = table.read()

    table.compact("--full")

    files = table.files("file_path, min_key")
    assert len(files) == 3 and large in dict(files)
    assert (table.read(), table.levels()) == (before, {5})
    assert table.rows("WHERE id > 9000") == [row for row in table.rows() if row[0] > 9000] != []


def test_dynamic_buckets_keep_their_index_and_partitions_can_be_chosen(table):
    options = {"primary-key": "id,p", "bucket": "-1", "dynamic-bucket.target-row-num": "2"}
    table.create("id INT, v STRING, p INT", "p", options)
    for v in "ab":
        table.insert(", ".join(f"({id}, '{v}', {id % 2})" for id in range(8)))
    before = table.rows()

    result = table.compact("--full", "--partitions", "p=1")

    assert set(table.files("partition, level")) == {("{0}", 0), ("{1}", 5)}
    assert table.rows() == before
    assert table.snapshot(*result["snapshot_ids"])["indexManifest"] == table.snapshot(2)["indexManifest"]
    table.insert(", ".join(f"({id}, 'c', {id % 2})" for id in reversed(range(8))))
    assert table.rows() == [(id, "c", id % 2) for id in range(8)]


def test_a_bucket_whose_rows_are_all_deleted_ends_with_no_file(table):
    table.create("id INT, v INT")
    table.write(1, 1, 20, range(3))
    table.write(2, 1, 50, range(3), "-D")

    result = table.compact("--full")

    assert (result["files_removed"], result["files_added"]) == (2, 0)
    assert table.files() == table.rows() == []


def test_a_full_compaction_drops_retractions_whatever_they_outrank(table):
    table.create("id INT, version INT, op STRING", options={"sequence.field": "version", "rowkind.field": "op"})
    table.insert("(1, 1, '+I'), (2, 1, '+I')", "(1, 5, '-D')")

    table.compact("--full")

    assert table.files("record_count, level") == [(1, 5)] and table.rows() == [(2, 1, "+I")]


def test_thin_and_full_files_mix_and_levels_have_their_own_options(table):
    options = {"file.compression.per.level": "0:lz4,5:gzip", "metadata.stats-mode.per.level": "5:counts"}
    table.create("id INT, v STRING", options=options)
    for seed, thin in enumerate(["true", "false"]):
        table.write(seed, 1, 30, range(40), "+I +I -D")
        table.alter(f"SET TBLPROPERTIES ('data-file.thin-mode' = '{thin}')")
        table.write(seed + 10, 1, 30, range(40), "+I +I -D")
        before = table.rows()

        table.compact("--full")

        [(path, least)] = table.files("file_path, min_value_stats")
        file = pq.ParquetFile(path.removeprefix("file:"))
        assert file.schema.names == ["_KEY_id", "_SEQUENCE_NUMBER", "_VALUE_KIND", "id", "v"][thin == "true" :]
        assert (file.metadata.row_group(0).column(0).compression, least) == ("GZIP", "{id=null, v=null}")
        assert table.rows() == table.rust_rows() == before
        assert table.rows(f"WHERE id = {before[0][0]}") == before[:1]


@pytest.mark.full
def test_many_runs_are_merged_in_little_memory(table):
    options = {
        "merge-engine": "aggregation",
        "fields.n.aggregate-function": "sum",
        "fields.v.aggregate-function": "listagg",
    }
    table.create("id INT, n DOUBLE, v STRING, tags ARRAY<STRUCT<a: INT, b: STRING>>", options=options)
    table.write(1, 90, 2000, range(20_000))
    before = table.read()

    assert table.compact("--full", "--memory-limit", "32MiB")["files_removed"] == 90

    assert (table.read(), table.levels()) == (before, {5})


def test_a_refused_table_is_untouched_and_gets_all_its_reasons(table):
    options = {
        "file.format.per.level": "0:avro",
        "changelog-producer": "lookup",
        "changelog-file.format": "avro",
    }
    table.create("id INT, n INT", options=options)
    table.insert("(1, 1)", "(1, 2)")
    table.alter("SET TBLPROPERTIES ('parquet.encryption.footer.key' = 'k')")
    before = table.contents()

    message = table.compact("--full", expect=4)["error"]["message"]

    for reason in "file.format.per.level", "changelog-file.format=avro", "encryption":
        assert reason in message
    assert table.contents() == before


@pytest.mark.full
def test_postponed_buckets_are_refused(table):
    table.create("id INT, n INT", options={"bucket": "-2"})
    table.insert("(1, 1)", "(1, 2)")

    assert "postponed buckets" in table.compact("--full", expect=4)["error"]["message"]
