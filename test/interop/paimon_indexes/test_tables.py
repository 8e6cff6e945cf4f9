"""File indexes in each kind of table, beside Java's writes and compactions."""

from pathlib import Path

import pytest

from daemon.helpers import Daemon
from paimon_indexes.helpers import INDEXES, IndexedTable
from paimon_vectors.tables import BUCKETED, COLUMNS, EVOLUTION, TRACKING, VECTORS, append, delete, merge, vectors

full = pytest.mark.full

EVERY_KIND = {
    "file-index.bloom-filter.columns": "bin",
    "file-index.bitmap.columns": "chars, labels[a]",
    "file-index.range-bitmap.columns": "id, d",
    "file-index.bsi.columns": "ts6",
}
KEYED = {"primary-key": "id", "bucket": "1"}
LOOKUP = KEYED | VECTORS | {"changelog-producer": "lookup"}


@pytest.mark.parametrize(
    "options",
    [pytest.param(BUCKETED, marks=full), VECTORS, pytest.param(TRACKING, marks=full), EVOLUTION | VECTORS],
    ids=["bucketed", "vectors", "tracking", "evolution"],
)
def test_append_tables_with_java_on_top(table, options):
    # Under data evolution, Java can update a column only if no other has an index.
    is_evolving = "data-evolution.enabled" in options
    table.create(COLUMNS, "p", ({"file-index.range-bitmap.columns": "v"} if is_evolving else INDEXES) | options)
    append(table, range(100), range(100, 200), range(200, 300))
    delete(table, "id % 7 = 0")
    merge(table, [3, 150], "v = -1")
    before = table.rows()

    assert table.compact("-o", "rewrite-all=true")["files_added"] == 1

    table.assert_indexed(*(["v"] if is_evolving else ["id", "v", "s"]))
    assert table.rows() == before
    assert table.ids("WHERE v = -1") == [3, 150]

    delete(table, "id = 3")
    merge(table, [151], "v = -1")
    append(table, range(300, 400))
    assert table.ids("WHERE v = -1") == [150, 151]
    before = table.rows()
    table.call("compact", "options => 'compaction.min.file-num=2'")
    assert table.rows() == before
    assert table.ids("WHERE v = -1") == [150, 151]


@full
@pytest.mark.parametrize("options", [{}, {"data-file.thin-mode": "true"}], ids=str)
def test_a_primary_key_table(table, options):
    table.create_every_type(EVERY_KIND | KEYED | options)
    table.draw(range(300), range(100, 400), range(200, 500))
    before = table.spark.rows(f"SELECT id, chars, d FROM {table}")

    table.maintd("compact", table, "--full", "-o", "rewrite-all=true")

    table.assert_indexed("id", "chars", "d", "ts6")
    assert table.spark.rows(f"SELECT id, chars, d FROM {table}") == before

    table.draw(range(450, 550))
    table.call("compact", "compact_strategy => 'full'")
    table.assert_indexed("id", "chars", "d", "ts6")


@full
def test_a_merge_below_the_top_level_indexes_its_retractions(table):
    table.create_every_type(KEYED | {"file-index.range-bitmap.columns": "id, whole"})
    table.draw(range(5000))
    table.call("compact", "compact_strategy => 'full'")
    table.draw(*(range(start, start + 40) for start in range(0, 150, 30)))

    assert table.maintd("compact", table)["files_added"] == 1

    assert sorted(count > 0 for (count,) in table.files("deleteRowCount")) == [False, True]
    assert table.differences() == {}
    table.unused_in_filters(["id", "whole"])


@full
def test_each_of_several_outputs_has_its_own_index(table):
    table.create_every_type({"file-index.range-bitmap.columns": "id, chars", "target-file-size": "200 kb"})
    table.draw(*(range(start, start + 500) for start in range(0, 5000, 500)))

    assert table.compact("-o", "rewrite-all=true")["files_added"] > 1

    table.assert_indexed("id", "chars")


def test_indexes_follow_changed_columns_and_options(table):
    table.create(COLUMNS, "p", {"file-index.bitmap.columns": "s"})
    append(table, range(100), range(100, 200))
    table.alter("UNSET TBLPROPERTIES ('file-index.bitmap.columns')")
    table.alter("DROP COLUMN s")
    table.alter("RENAME COLUMN v TO s")
    table.alter("ALTER COLUMN s TYPE BIGINT")
    table.alter("ADD COLUMN v STRING")
    table.alter("SET TBLPROPERTIES ('file-index.bitmap.columns' = 's, v', 'file-index.read.enabled' = 'false')")
    before = table.rows()

    table.compact()

    assert table.differences() == {}
    assert table.unused_in_filters(["s"]) == set()
    # A reader takes the names in an index for those of the file's schema.
    table.alter("UNSET TBLPROPERTIES ('file-index.bitmap.columns', 'file-index.read.enabled')")
    table.alter("RENAME COLUMN s TO w")
    table.alter("RENAME COLUMN v TO s")
    assert table.unused_in_filters(["w"]) == set()
    assert table.rows("WHERE s IS NULL") == before


def test_a_small_index_is_in_the_manifest_and_spares_reading_the_file(table):
    table.create("id INT, s STRING", options={"file-index.bitmap.columns": "s"})
    table.insert("(1, 'a')", "(2, 'z')")

    table.compact()

    assert table.differences() == {}
    assert table.index_files() == set()
    assert table.ids("WHERE s = 'z'") == [2]
    assert table.rust_rows() == [(1, "a"), (2, "z")]
    [(file,)] = table.files()
    Path(file.removeprefix("file:")).unlink()
    assert table.rows("WHERE s = 'm'") == []


@full
def test_a_large_index_can_be_in_the_manifest(table):
    options = {"file-index.bloom-filter.columns": "id, v", "file-index.in-manifest-threshold": "2 mb"}
    table.create(COLUMNS, "p", options)
    for _ in range(2):
        for p in range(12):
            append(table, range(10), p=p)

    assert table.compact()["files_added"] == 12

    assert table.differences() == {}
    assert table.index_files() == set()
    assert table.compact("-o", "rewrite-all=true")["files_added"] == 12
    assert table.ids("WHERE id = 3") == [3] * 24


@pytest.mark.parametrize("strategy", [pytest.param("round-robin", marks=full), "entropy-inject"])
def test_an_index_lies_beside_a_file_on_an_external_path(table, tmp_path, strategy):
    outside = tmp_path / "outside"
    paths = {"data-file.external-paths": f"file://{outside}", "data-file.external-paths.strategy": strategy}
    table.create(COLUMNS, "p", INDEXES | paths)
    append(table, range(100), range(100, 200))

    table.compact()
    table.retain(1, "--no-trash")

    table.assert_indexed("id", "v", "s")
    [data] = outside.rglob("*.parquet")
    assert list(outside.rglob("*.index")) == [Path(f"{data}.index")]


@full
def test_on_an_object_store(spark, maintd, bucket):
    table = IndexedTable.planned(spark, maintd, bucket, allow_unlocked_commits=True)
    table.create(COLUMNS, "p", INDEXES)
    append(table, range(100), range(100, 200))

    table.compact()

    table.assert_indexed("id", "v", "s")


def test_a_value_that_an_index_cannot_hold_costs_only_that_index(table):
    table.create("id INT, n BIGINT")
    table.insert("(1, -9223372036854775808)", "(2, 5)")
    table.alter("SET TBLPROPERTIES ('file-index.bsi.columns' = 'id, n')")

    [warning] = table.compact()["warnings"]

    assert "no bsi file index on n" in warning and warning in table.maintd.stderr
    assert table.spark.rows(f"SELECT column_name FROM {table.system('file_indexes')}") == [("id",)]
    assert table.ids("WHERE n < 0") == [1]


def test_clean_up_keeps_removes_and_restores_index_files(table):
    table.create(COLUMNS, "p", INDEXES)
    append(table, range(100), range(100, 200))
    javas = table.index_files()
    table.compact()
    [first] = table.index_files() - javas
    append(table, range(200, 300))
    earlier = table.index_files()
    table.compact()
    [second] = table.index_files() - earlier

    stray = second.with_name("data-stray.parquet.index")
    stray.write_bytes(second.read_bytes())
    table.sweep()
    assert {path for path in table.index_files() if path.parent == first.parent} == earlier | {second}

    expiry = table.retain(1)
    assert [path.exists() for path in (first, second)] == [False, True]
    assert table.maintd("check", table, "--deep")["damage"] == []
    table.assert_indexed("id", "v", "s")

    table.maintd("restore", table, "--run", expiry["run_id"])
    assert first.exists()
    assert table.ids("VERSION AS OF 3 WHERE id = 150") == [150]

    second.unlink()
    [damage] = table.maintd("check", table, expect=7)["damage"]
    assert second.name in str(damage)


@pytest.mark.parametrize("options", [{}, pytest.param(LOOKUP, marks=full)], ids=["append", "lookup"])
def test_the_daemon_indexes_under_a_default_rule(table, maintd, options):
    table.create_every_type(EVERY_KIND | options)
    table.draw(*(range(start, start + 80) for start in range(0, 300, 50)))
    maintd.config["rules"] = [{"tables": "*"}]

    daemon = Daemon(maintd)
    daemon.until(lambda: len(table.files()) == 1, "the compaction")

    table.assert_indexed("id", "chars", "d", "ts6")
    assert [job for job in daemon.jobs() if job["state"] == "failed"] == []


def test_indexes_beside_a_changelog_and_deletion_vectors(table):
    table.create_every_type(EVERY_KIND | LOOKUP)
    table.draw(range(1000), range(500, 2000))
    table.maintd("compact", table)
    table.draw(range(100, 150), range(120, 170))

    table.maintd("compact", table)

    assert len(table.files()) == 2 and vectors(table) == [1]
    table.assert_indexed("id", "chars", "d", "ts6")
    assert list(table.folder.rglob("changelog-*.parquet"))
    assert not list(table.folder.rglob("changelog-*.index"))

    table.draw(range(140, 200))
    table.call("compact", "compact_strategy => 'full'")
    table.assert_indexed("id", "chars", "d", "ts6")
