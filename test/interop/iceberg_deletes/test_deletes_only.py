"""Compacting deletes, and leaving the data alone."""

import pytest

from iceberg_deletes.helpers import deletes, ids, merge_on_read, option_flags

POSITIONS, EQUALITY = 1, 2


def data_files(t):
    return t.spark.rows(f"SELECT file_path FROM {t.name}.data_files")


def delete_ids(t, changes, *ids):
    for id in ids:
        changes.deleteSelected(t.java, t.spark.session.sql(f"SELECT {id}"))


def compact(t, *flags, **options):
    return t.maintd("compact", t.name, *flags, *option_flags(options))


@pytest.mark.parametrize("version", [2, 3])
def test_each_data_file_ends_with_one_delete_file(create, changes, version):
    t = create("id INT", merge_on_read(version))
    t.insert("(1), (2), (3), (4), (5)", "(11), (12), (13)", "(21), (23)")
    t.sql("DELETE FROM {t} WHERE id = 1")
    delete_ids(t, changes, 2, 12, 22)
    before = data_files(t)

    [group] = t.maintd("plan", t.name, "--deletes-only")["groups"]
    result = compact(t, "--deletes-only")

    assert (group["deletes_only"], len(group["files"])) == (True, 3)
    assert (result["files_removed"], result["delete_files_removed"], result["delete_files_added"]) == (0, 4, 2)
    assert (ids(t), data_files(t)) == ([3, 4, 5, 11, 13, 21, 23], before)
    assert deletes(t) == [(POSITIONS, 1), (POSITIONS, 2)]
    assert t.java.currentSnapshot().operation() == "replace"
    changes.audit(t.java)
    assert compact(t, "--deletes-only")["snapshot_ids"] == []


def test_position_deletes_are_split_by_data_file_and_become_vectors_after_an_upgrade(create, changes):
    t = create("id INT", merge_on_read(2, "partition"))
    t.insert("(1), (2), (3), (4)", "(11), (12), (13), (14)")
    t.sql("DELETE FROM {t} WHERE id IN (1, 11)", "DELETE FROM {t} WHERE id = 2")

    compact(t, "--deletes-only")
    assert deletes(t, "file_format, record_count") == [("PARQUET", 1), ("PARQUET", 2)]

    t.sql("ALTER TABLE {t} SET TBLPROPERTIES ('format-version' = '3')")
    compact(t, "--deletes-only")
    assert deletes(t, "file_format, record_count") == [("PUFFIN", 1), ("PUFFIN", 2)]
    assert ids(t) == [3, 4, 12, 13, 14]
    changes.audit(t.java)


def test_a_plain_compaction_merges_small_files_and_compacts_piled_up_deletes_in_one_snapshot(create, changes):
    t = create("id INT")
    t.sql("INSERT INTO {t} SELECT /*+ COALESCE(1) */ CAST(id AS INT) FROM range(100000)")
    delete_ids(t, changes, *range(19))
    sizes = {"min_file_size_bytes": 2000, "min_input_files": 2}
    assert compact(t, **sizes)["snapshot_ids"] == []

    delete_ids(t, changes, 19)
    t.insert("(0)", "(1)")
    result = compact(t, **sizes)

    assert (len(result["snapshot_ids"]), result["files_removed"], result["delete_tasks"]) == (1, 2, 1)
    assert deletes(t) == [(POSITIONS, 20)]
    assert t.spark.value(f"SELECT count(*) FROM {t.name}") == 100000 - 18


def test_deletes_that_a_file_outside_the_condition_needs_are_left_as_they_are(create, changes):
    t = create("id INT, n INT")
    t.insert("(1, 0), (2, 0)", "(1, 9), (3, 9)")
    delete_ids(t, changes, 1)

    result = compact(t, "--deletes-only", "--where", "n = 0")

    assert (result["snapshot_ids"], deletes(t)) == ([], [(EQUALITY, 1)])
    assert {skip["code"] for skip in result["skipped"]} == {"filtered_out", "shared_deletes"}


def test_one_task_applies_global_deletes_to_all_partitions(create, api, changes):
    t = create("id INT, p STRING")
    t.sql("ALTER TABLE {t} ADD PARTITION FIELD p")
    t.insert("(1, 'a'), (2, 'a'), (2, 'b'), (3, 'b')")
    api.deleteWhereId(t.java, 2, 0, [])

    [group] = t.maintd("plan", t.name, "--deletes-only")["groups"]
    compact(t, "--deletes-only")

    assert (group["place"], ids(t)) == ("(several partitions)", [1, 3])
    assert deletes(t, "content, partition.p") == [(POSITIONS, "a"), (POSITIONS, "b")]
    changes.audit(t.java)


@pytest.mark.parametrize("flags", [["--full"], ["--sort", "id"]])
def test_flags_that_need_a_rewrite_are_refused(create, flags):
    t = create("id INT")
    assert "one or the other" in t.maintd("compact", t.name, "--deletes-only", *flags, expect=2)["error"]["message"]
