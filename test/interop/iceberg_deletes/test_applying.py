"""Deletes that are there when a compaction is planned."""

import uuid
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from iceberg_deletes.helpers import PROGRAM_MEMORY, compact, deletes, ids, merge_on_read, run_for_peak_memory, summary


def test_a_position_delete_file_that_also_covers_a_file_outside_the_group_stays(create, changes):
    t = create("id INT", merge_on_read(2, "partition"))
    t.insert("(1), (2)", "(3)", "(101), (102)")
    t.sql("DELETE FROM {t} WHERE id IN (2, 102)")
    assert deletes(t) == [(1, 2)]

    assert compact(t, "--where", "id < 100", delete_file_threshold=1)["rows_written"] == 2

    assert (ids(t), deletes(t)) == ([1, 3, 101], [(1, 2)])
    assert compact(t, "--where", "id < 100", delete_file_threshold=1)["snapshot_ids"] == []

    assert compact(t, "--where", "id > 100", delete_file_threshold=1)["rows_written"] == 1
    assert (ids(t), deletes(t)) == ([1, 3, 101], [])
    changes.audit(t.java)


def test_a_vector_stays_when_its_neighbour_in_a_puffin_file_goes(create, changes):
    t = create("id INT", merge_on_read(3))
    t.insert("(1), (2)", "(101), (102)")
    t.sql("DELETE FROM {t} WHERE id IN (2, 102)")
    assert deletes(t, "count(*), count(DISTINCT file_path)") == [(2, 1)]

    compact(t, "--where", "id < 100")

    assert (ids(t), deletes(t)) == ([1, 101], [(1, 1)])
    assert summary(t).items() >= {"removed-dvs": "1", "removed-position-deletes": "1", "deleted-records": "2"}.items()
    changes.audit(t.java)


def test_a_global_equality_delete_stays_while_another_partition_needs_it(create, api, changes):
    t = create("id INT, p STRING")
    t.sql("ALTER TABLE {t} ADD PARTITION FIELD p")
    t.insert("(1, 'a'), (2, 'a'), (2, 'b'), (3, 'b')")
    api.deleteWhereId(t.java, 2, 0, [])
    options = {"delete_file_threshold": 1, "remove_dangling_deletes": "true"}

    assert compact(t, "--where", "p = 'a'", **options)["rows_written"] == 1

    assert (ids(t), deletes(t)) == ([1, 3], [(2, 1)])
    assert compact(t, "--where", "p = 'a'", **options)["snapshot_ids"] == []
    compact(t, **options)
    assert (ids(t), deletes(t)) == ([1, 3], [])
    changes.audit(t.java)


def test_an_equality_delete_applies_after_its_column_was_dropped(create, api):
    t = create("id INT, name STRING")
    t.insert("(1, 'a'), (2, 'b')", "(NULL, 'c')")
    api.deleteWhereId(t.java, 2, 0, [])
    t.sql("ALTER TABLE {t} DROP COLUMN id", "ALTER TABLE {t} ADD COLUMN id INT")

    compact(t)

    assert (t.rows(), deletes(t)) == ([("a", None), ("c", None)], [])


def test_deletes_by_uuid_apply_even_where_javas_order_of_bounds_skips_them(create, changes):
    t = create("id BIGINT")
    changes.addColumn(t.java, None, "u", "uuid", None)
    changes.play(t.java, 0, "aa")
    stored = t.rows()
    changes.play(t.java, 0, "x")
    [(path,)] = deletes(t, "file_path")
    keys = {str(uuid.UUID(bytes=row["u"])) for row in pq.read_table(path).to_pylist()}
    expected = [row for row in stored if row[1] not in keys]
    assert t.rows() == stored != expected

    compact(t)

    assert t.rows() == expected
    changes.play(t.java, 1, "x")
    assert changes.dangling(t.java) == 0


def test_a_group_whose_rows_are_all_deleted_leaves_nothing(create, api, changes):
    t = create("id INT")
    t.insert("(1)", "(1)")
    api.deleteWhereId(t.java, 1, 0, [])

    result = compact(t)

    assert (result["files_removed"], result["files_added"], t.files(), deletes(t)) == (2, 0, [], [])
    t.insert("(1)")
    assert ids(t) == [1]
    changes.audit(t.java)


def test_dangling_deletes_go_even_if_there_is_nothing_to_rewrite(create, api, changes):
    t = create("id INT")
    t.insert("(1), (2), (3)")
    api.deleteWhereId(t.java, 2, 0, [])
    api.deleteWhereId(t.java, 7, 0, [])
    assert changes.dangling(t.java) == 1
    assert compact(t, remove_dangling_deletes="false")["snapshot_ids"] == []
    assert t.maintd("plan", t.name)["dangling_deletes"] == 1

    assert compact(t)["dangling_deletes_removed"] == 1

    assert (ids(t), deletes(t), changes.dangling(t.java)) == ([1, 3], [(2, 1)], 0)
    changes.audit(t.java)
    assert compact(t)["snapshot_ids"] == []


def test_files_with_deletes_that_are_not_parquet_are_withheld(create, changes):
    t = create("id INT")
    t.insert("(1), (2)", "(3)")
    changes.deleteInAvro(t.java, 2)
    t.insert("(4)", "(5)")

    result = compact(t)

    [skip] = result["skipped"]
    assert (skip["code"], result["files_removed"]) == ("unreadable_deletes", 2)
    assert "AVRO" in skip["reason"]
    assert ids(t) == [1, 3, 4, 5]


@pytest.mark.parametrize("version", [2, 3])
def test_a_damaged_delete_file_keeps_its_data_file_from_a_rewrite(create, version):
    t = create("id INT", merge_on_read(version))
    t.insert("(1), (2)", "(3)")
    t.sql("DELETE FROM {t} WHERE id = 2")
    [(path,)] = deletes(t, "file_path")
    Path(path).write_bytes(bytes(Path(path).stat().st_size))

    result = t.maintd("compact", t.name, "-o", "rewrite-all=true")

    [skip] = [skip for skip in result["skipped"] if skip["code"] == "damaged_file"]
    assert Path(path).name in skip["reason"]
    assert result["rows_written"] == 1


@pytest.mark.parametrize("value", ["sha2(string(id), 512)", "repeat('x', 128)"], ids=["random", "repetitive"])
def test_files_of_over_half_the_target_size_settle_in_one_run(create, value):
    codec = {"write.parquet.compression-codec": "uncompressed", "parquet.enable.dictionary": "false"}
    t = create("id BIGINT, text STRING", codec)
    for n in range(10):
        t.sql(f"INSERT INTO {{t}} SELECT id, {value} FROM range({n * 4500}, {(n + 1) * 4500}, 1, 1)")
    t.sql("ALTER TABLE {t} UNSET TBLPROPERTIES ('write.parquet.compression-codec', 'parquet.enable.dictionary')")
    assert all(0.55 < size / 2**20 < 0.65 for (size,) in t.files("file_size_in_bytes"))

    runs = [compact(t, target_file_size_bytes=2**20, min_input_files=5) for _ in range(3)]

    assert [len(run["snapshot_ids"]) for run in runs] == [1, 0, 0]
    assert t.spark.value(f"SELECT count(DISTINCT id) FROM {t.name}") == 45_000


@pytest.mark.full
def test_four_million_equality_keys_fit_a_small_budget(create, changes, spark, maintd):
    t = create("id STRING, n BIGINT")
    key = "regexp_replace(md5(string(id)), '(.{8})(.{4})(.{4})(.{4})', '$1-$2-$3-$4-')"
    spark.sql(f"INSERT INTO {t.name} SELECT {key}, id FROM range(0, 5000000, 1, 5)")
    changes.deleteSelected(t.java, spark.session.sql(f"SELECT {key} FROM range(0, 5000000, 1, 50) WHERE id % 5 > 0"))

    flags = ["--memory-limit", "128MiB", "-o", "delete-file-threshold=1"]
    peak, _ = run_for_peak_memory(maintd, "compact", t.name, *flags)

    assert 0 < peak < (128 << 20) + PROGRAM_MEMORY
    assert spark.rows(f"SELECT count(*), count(DISTINCT n), max(n % 5) FROM {t.name}") == [(1_000_000, 1_000_000, 0)]
    assert deletes(t) == []
