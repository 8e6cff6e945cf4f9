"""Append tables whose deleted rows are in index files."""

import pytest

from paimon_vectors.tables import BUCKETED, COLUMNS, VECTORS, WIDE, append, assert_settled, delete, head, merge, vectors

full = pytest.mark.full
IN_DATA_DIR = {"index-file-in-data-file-dir": "true"}


@pytest.mark.parametrize(
    "options",
    [
        pytest.param(VECTORS, id="32"),
        pytest.param({**WIDE, **BUCKETED, **IN_DATA_DIR}, id="64-bucketed-in-data-dir"),
        pytest.param(WIDE, id="64", marks=full),
        pytest.param({**VECTORS, **BUCKETED}, id="32-bucketed", marks=full),
    ],
)
def test_vectors_are_applied_and_neighbours_keep_theirs(table, options):
    table.create(COLUMNS, "p", options)
    append(table, range(10), range(10, 20), range(20, 30), range(30, 9000))
    delete(table, "id IN (0, 9, 13, 31) OR (id > 100 AND id % 3 = 0)")
    before, in_order, old = table.rows(), table.spark.sql(f"SELECT id FROM {table}"), head(table)
    assert vectors(table) == [3]

    result = table.compact("--where", "id < 30")

    assert (result["files_removed"], result["files_added"], result["rows_written"]) == (3, 1, 27)
    assert vectors(table) == [1]
    assert table.rows() == table.rows(f"VERSION AS OF {old}") == table.rust_rows() == before
    assert table.spark.value(f"SELECT count(*) FROM {table}") == len(before)
    if "bucket" in options:
        assert table.spark.sql(f"SELECT id FROM {table}") == in_order

    table.expire()
    delete(table, "id IN (1, 32)")
    left = [row for row in before if row[0] not in (1, 32)]
    assert table.rows() == left
    assert table.compact("--full")["rows_written"] == len(left)
    assert_settled(table, "--full")
    table.expire()
    assert table.rows() == left
    assert vectors(table) == [] and not [p for p in table.folder.rglob("index-*") if "manifest" not in p.name]


@full
def test_spark_updates_and_compacts_on_top(table):
    table.create(COLUMNS, options=VECTORS)
    append(table, range(5), range(5, 10))
    table.spark.sql(f"UPDATE {table} SET v = -1 WHERE id = 2")
    merge(table, [7], "v = -2")
    table.compact()
    merge(table, [2, 3], "v = t.v - 5")
    table.call("compact", "options => 'compaction.min.file-num=2'")
    table.expire()
    assert [row[:2] for row in table.rows()] == [(id, {2: -6, 3: 25, 7: -2}.get(id, id * 10)) for id in range(10)]
    assert table.snapshot(head(table))["commitKind"] == "COMPACT"


@full
@pytest.mark.parametrize("beside_data", [True, False])
def test_index_files_outside_the_table(table, tmp_path, beside_data):
    root = f"file://{tmp_path}/external"
    data = {**IN_DATA_DIR, "data-file.external-paths": root, "data-file.external-paths.strategy": "round-robin"}
    table.create(COLUMNS, "p", {**VECTORS, **(data if beside_data else {"global-index.external-path": root})})
    append(table, range(10), range(10, 20), range(20, 30))
    delete(table, "id % 10 = 1")
    before, (written,) = table.rows(), (tmp_path / "external").rglob("index-*")

    assert table.compact("--where", "id < 20")["rows_written"] == 18

    table.expire()
    (ours,) = (tmp_path / "external").rglob("index-*")
    assert ours != written and ours.parent == written.parent
    assert table.rows() == before


def test_deletes_between_plan_and_commit(table):
    table.create(COLUMNS, "p", VECTORS)
    append(table, range(10), range(10, 20), range(100, 110))
    append(table, range(20, 30), range(30, 40), p=1)
    delete(table, "id % 10 = 0")
    job = ("--snapshot", head(table), "--where", "id < 100")
    delete(table, "id IN (101, 21)")  # a neighbour in partition 0, an input in partition 1
    before, untouched = table.rows(), table.contents()

    assert "deleted" in table.compact(*job, expect=3)["error"]["message"]
    assert table.contents() == untouched

    result = table.compact(*job, "-o", "partial-progress.enabled=true", expect=5)
    assert (result["failed_groups"], result["rows_written"]) == (1, 18)
    assert table.rows() == before
    assert sum(vectors(table)) == 3


@full
def test_files_with_no_row_left_have_no_output(table):
    table.create(COLUMNS, options=VECTORS)
    append(table, range(4), range(4, 8))
    delete(table, "id % 2 = 0")
    delete(table, "id % 2 = 1")
    assert len(table.files()) == 2

    result = table.compact()

    assert (result["files_removed"], result["files_added"]) == (2, 0)
    assert table.files() == table.rows() == []
    append(table, range(1))
    assert len(table.rows()) == 1
