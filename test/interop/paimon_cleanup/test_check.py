"""Java reads, and writes on, a table from which the missing files were dropped."""

import pytest

from harness.spark import SparkError
from paimon_cleanup.helpers import codes


def drop_missing(table, *args, expect=None) -> dict:
    return table.maintd.run("check", table, "--drop-missing", *args, expect=expect)[1]


def assert_sound_once_expired(table, ids):
    assert table.ids() == ids
    table.append(99)
    table.retain(1)
    assert table.maintd("check", table, "--deep")["damage"] == []
    assert table.ids() == [*ids, 99]
    assert table.spark.value(f"SELECT count(*) FROM {table}") == len(ids) + 1


def test_a_missing_file_is_found_and_dropped(table):
    table.define()
    table.append(1, 2)
    lost = table.data_file(1)
    lost.unlink()
    with pytest.raises(SparkError):
        table.rows()

    [damage] = table.maintd("check", table, expect=7)["damage"]
    assert (damage["code"], damage["path"]) == ("missing_file", str(lost))
    assert drop_missing(table)["rows_dropped"] == 1

    assert_sound_once_expired(table, [2])


@pytest.mark.full
@pytest.mark.parametrize("in_data_dir", ["false", "true"])
def test_a_dropped_file_takes_its_deletion_vector_along(table, in_data_dir):
    table.define({"deletion-vectors.enabled": "true", "index-file-in-data-file-dir": in_data_dir})
    table.insert("(1, 1, 0), (2, 2, 0), (3, 3, 0)", "(4, 4, 0), (5, 5, 0)")
    table.spark.sql(f"DELETE FROM {table} WHERE id IN (1, 4)")
    table.data_file(2).unlink()

    assert drop_missing(table)["rows_dropped"] == 2

    assert len(table.spark.rows(f"SELECT * FROM {table.system('table_indexes')}")) == 1
    assert_sound_once_expired(table, [5])


@pytest.mark.full
def test_a_missing_manifest_and_missing_statistics_are_dropped(table):
    table.define()
    table.insert("(1, 1, 0), (2, 2, 1)")
    [manifest] = (path for path in table.folder.glob("manifest/manifest-*") if "list" not in path.name)
    table.append(3)
    table.maintd("compact", table, "--full")  # Which deletes one of the manifest's two files.
    table.spark.sql(f"ANALYZE TABLE {table} COMPUTE STATISTICS")
    for lost in (manifest, *table.folder.glob("statistics/*")):
        lost.unlink()

    assert codes(table.maintd("check", table, expect=7)["damage"]) == ["missing_file"] * 2
    assert drop_missing(table)["rows_dropped"] == 1

    table.java.newCommit("merger").compactManifests()
    assert_sound_once_expired(table, [1, 3])


@pytest.mark.full
@pytest.mark.parametrize("options", [{"primary-key": "id,p", "bucket": "1"}, {"deletion-vectors.enabled": "true"}])
def test_a_loss_that_would_bring_deleted_rows_back_is_refused(table, options):
    table.define(options)
    table.insert("(1, 1, 0), (2, 2, 0)")
    older = set(table.folder.rglob("*"))
    table.spark.sql(f"DELETE FROM {table} WHERE id = 1")
    [lost] = {*table.folder.rglob("*.parquet"), *table.folder.glob("index/index-*")} - older
    lost.unlink()
    before = table.contents()

    assert "come back" in drop_missing(table, expect=4)["error"]["message"]
    assert table.contents() == before
