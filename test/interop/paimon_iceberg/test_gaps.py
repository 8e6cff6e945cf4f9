"""Where Java would start the Iceberg metadata afresh, maintd continues it."""

import shutil

import pytest

from paimon_iceberg.helpers import IN_TABLE, KEYED, Exported

pytestmark = pytest.mark.full


@pytest.mark.parametrize("job", ["compact", "expire", "orphans"])
def test_the_next_job_publishes_a_commit_that_was_killed(table, tmp_path, job):
    table.create("id INT").insert("(1)", "(2)")
    uuid, _ = table.history()
    shutil.copytree(table.metadata_dir, tmp_path / "before")
    table.compact()
    shutil.rmtree(table.metadata_dir)
    shutil.copytree(tmp_path / "before", table.metadata_dir)

    table.maintd(job, table, "--dry-run")
    assert table.versions() == [2]
    table.maintd(job, table)
    assert (table.head(), table.versions()) == (3, [3])

    table.spark.sql(f"DELETE FROM {table} WHERE id = 1")
    table.check_published(uuid)


def test_javas_manifest_compaction_leaves_a_gap(table):
    table.create("id INT").insert("(1)", "(2)")
    uuid, _ = table.history()
    table.call("compact_manifest")
    assert (table.head(), table.versions()) == (3, [2])
    table.age_head()

    table.compact()

    table.insert("(3)")
    table.check_published(uuid)


@pytest.mark.parametrize("previous_versions", [0, 5])
def test_a_rollback_gives_our_commit_a_used_id(table, previous_versions):
    options = {"metadata.iceberg.previous-versions-max": previous_versions, "metadata.iceberg.format-version": 3}
    table.create("id INT", options=options).insert("(1)", "(2)", "(3)", "(4)", "(5)")
    uuid, _ = table.history()
    table.call("rollback", "snapshot => 2")

    assert table.compact()["snapshot_ids"] == ["3"]

    assert table.iceberg_rows() == [(1,), (2,)]
    assert table.versions()[-1] == table.hint() == 3
    assert min(table.row_ids().values()) >= 5  # The ids that were rolled back are not given out again.
    table.insert("(6)")
    table.check_published(uuid)


@pytest.mark.parametrize("options", [{}, KEYED], ids=["append", "keyed"])
def test_a_lost_iceberg_manifest_list_costs_only_the_history(table, options):
    table.create("id INT", options=options).insert("(1)", "(2)")
    table.maintd("compact", table, "--full")
    uuid, _ = table.history()
    for path in table.metadata_dir.glob("snap-*"):
        path.unlink()

    table.maintd("analyze", table)

    assert table.history() == (uuid, [4])
    assert table.iceberg_rows() == [(1,), (2,)]
    table.insert("(3)")
    assert table.history() == (uuid, [4, 5])


def test_the_format_version_is_raised_with_the_history(table):
    table.create("id INT, p INT", "p").insert("(1, 0), (2, 1)", "(3, 0)")
    uuid, _ = table.history()
    table.alter("SET TBLPROPERTIES ('metadata.iceberg.format-version' = '3')")

    table.compact()

    assert table.metadata()["format-version"] == 3
    table.spark.sql(f"DELETE FROM {table} WHERE id = 2")
    table.check_published(uuid)


def test_only_a_writer_starts_the_export(table):
    table.create("id INT", options={"metadata.iceberg.storage": "disabled"}).insert("(1)", "(2)")
    table.age_head()
    table.alter("SET TBLPROPERTIES ('metadata.iceberg.storage' = 'hadoop-catalog')")

    assert table.compact()["files_added"] == 1

    assert "a Paimon writer must commit first" in table.maintd.stderr
    table.insert("(3)")
    assert table.iceberg_rows() == [(1,), (2,), (3,)]


def test_new_files_are_spelled_as_the_writers_spell_them(spark, maintd, tmp_path):
    catalog = spark.paimon_catalog(f"file:{tmp_path}/lake")
    table = Exported(spark, maintd, catalog).create("id INT", options=IN_TABLE)
    table.insert("(1)", "(2)")
    uuid, _ = table.history()

    assert maintd("compact", tmp_path / "lake/db.db/t", "--full")["files_added"] == 1

    spark.sql(f"DELETE FROM {table} WHERE id = 1")
    table.check_published(uuid)


def test_a_copy_does_not_touch_the_export_of_its_original(table, tmp_path):
    table.create("id INT").insert("(1)", "(2)")
    copy = shutil.copytree(table.folder, tmp_path / "db.db" / "t")
    before = table.contents(), sorted(copy.rglob("*"))

    refusal = table.maintd("compact", copy, "--full", expect=4)["error"]["message"]

    assert "moved or copied" in refusal
    assert (table.contents(), sorted(copy.rglob("*"))) == before
