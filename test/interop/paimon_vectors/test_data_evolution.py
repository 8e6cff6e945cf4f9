"""Tables whose rows have their columns in several files."""

import pytest
from py4j.protocol import Py4JJavaError

from paimon.helpers import Table
from paimon_vectors.tables import (
    COLUMNS,
    EVOLUTION,
    VECTORS,
    WIDE,
    append,
    assert_settled,
    delete,
    head,
    java,
    merge,
    tracked,
    vectors,
)

full = pytest.mark.full
FILTERS = ["", "WHERE v < 0", "WHERE v = 20", "WHERE _ROW_ID BETWEEN 4 AND 11"]
ENTRY = "first_row_id, record_count, min_sequence_number, max_sequence_number, write_cols"


def views(table: Table) -> list[list[tuple]]:
    return [tracked(table, where, sequence=False) for where in FILTERS]


def ranges(table: Table) -> list[tuple]:
    return table.files("first_row_id, record_count")


def update(table: Table, first_row_id: int, rows: int, value: int) -> None:
    target, writer = table.spark.paimon_table(str(table)), java(table)
    writer.commitUpdate(target, writer.prepareUpdate(target, first_row_id, rows, value), head(table))


@pytest.mark.parametrize("options", [VECTORS, pytest.param(WIDE, marks=full)], ids=["32", "64"])
def test_ranges_become_one_file_and_keep_their_deletions(table, options):
    table.create(COLUMNS, "p", {**EVOLUTION, **options})
    append(table, range(5), range(5, 10), range(10, 15))
    append(table, range(15, 20), p=1)
    append(table, range(20, 25))
    merge(table, [2, 7, 17], "v = -t.v")
    delete(table, "id IN (0, 6, 14, 18, 21)")
    merge(table, [7, 12], "s = 'new'")
    before, old = views(table), head(table)

    result = table.compact()

    assert (result["files_removed"], result["files_added"], result["rows_written"]) == (9, 2, 20)
    assert ranges(table) == [(0, 15), (15, 5), (20, 5)]
    assert sum(vectors(table)) == 3
    assert views(table) == before
    assert tracked(table, f"VERSION AS OF {old}", sequence=False) == before[0]
    assert table.rust_rows('id, v, s, p, "_ROW_ID"') == before[0]
    assert_settled(table, "--full")

    table.expire()
    delete(table, "id = 8")
    merge(table, [9], "v = 1")
    table.call("compact", "options => 'compaction.min.file-num=2'")
    table.expire()
    assert views(table)[0] == [(9, 1, *row[2:]) if row[0] == 9 else row for row in before[0] if row[0] != 8]


@full
def test_the_result_is_that_of_javas_compaction(spark, maintd):
    ours, theirs = tables = [Table.planned(spark, maintd).create(COLUMNS, options=EVOLUTION) for _ in range(2)]
    for table in tables:
        append(table, range(5), range(5, 10))
        update(table, 5, 5, -1)

    ours.compact()
    theirs.call("compact", "options => 'compaction.min.file-num=2'")

    assert ours.files(ENTRY) == theirs.files(ENTRY) == [(0, 10, 1, 3, None)]
    assert tracked(ours) == tracked(theirs)


@full
def test_columns_are_matched_by_id(table):
    table.create(COLUMNS, options=EVOLUTION)
    append(table, range(5), range(5, 10))
    merge(table, [1, 6], "s = 'dropped'")
    table.alter("DROP COLUMN s")
    table.alter("RENAME COLUMN v TO s")
    table.alter("ADD COLUMNS (v ARRAY<STRING>, point STRUCT<x: INT, y: INT>)")
    table.alter("ALTER COLUMN s TYPE BIGINT")
    table.insert("(10, 10, 0, NULL, NULL)")
    merge(table, [2], "v = array('a', NULL)")
    merge(table, [7], "point = named_struct('x', 1, 'y', 2)")
    before = tracked(table, sequence=False)

    assert table.compact()["files_added"] == 1

    assert tracked(table, sequence=False) == before


def test_a_well_sized_range_is_merged_when_updates_pile_up_or_under_full(table):
    table.create(COLUMNS, options=EVOLUTION)
    append(table, range(4000), range(4000, 8000))
    size = max(size for (size,) in table.files("file_size_in_bytes"))
    table.alter(f"SET TBLPROPERTIES ('target-file-size' = '{size * 9 // 10}')")
    for value in range(4):
        update(table, 0, 4000, value)
    for value in range(2):
        update(table, 4000, 4000, value)
    before = tracked(table)

    assert table.compact()["files_removed"] == 5
    assert_settled(table)
    assert table.compact("--full", "--where", "v = 1")["files_removed"] == 3
    assert_settled(table, "--full")

    assert ranges(table) == [(0, 4000), (4000, 4000)]
    assert tracked(table) == before


def test_commits_between_plan_and_commit(table):
    table.create(COLUMNS, options={**EVOLUTION, **VECTORS})
    append(table, range(5), range(5, 10))
    planned = head(table)
    update(table, 5, 5, -1)
    untouched = table.contents()
    assert "wrote columns" in table.compact("--snapshot", planned, expect=3)["error"]["message"]
    assert table.contents() == untouched

    planned = head(table)
    delete(table, "id = 7")
    before = views(table)
    assert table.compact("--snapshot", planned)["rows_written"] == 10
    assert views(table) == before

    update(table, 0, 10, -2)
    planned = head(table)
    update(table, 0, 10, -3)  # on exactly the rows of the output, so it still lines up
    assert table.compact("--snapshot", planned)["files_removed"] == 2
    assert [row[:2] for row in table.rows()] == [(id, -3) for id in range(10) if id != 7]


def test_a_writer_that_planned_before_the_compaction(table):
    table.create(COLUMNS, options=EVOLUTION)
    append(table, range(5), range(5, 10))
    target, writer, planned = table.spark.paimon_table(str(table)), java(table), head(table)
    stale = writer.prepareUpdate(target, 5, 5, -1)
    before = table.rows()
    table.compact()
    with pytest.raises(Py4JJavaError, match="(?i)row id"):
        writer.commitUpdate(target, stale, planned)
    assert table.rows() == before

    update(table, 0, 10, -2)
    aligned, planned = writer.prepareUpdate(target, 0, 10, -3), head(table)
    assert table.compact()["files_removed"] == 2
    writer.commitUpdate(target, aligned, planned)
    assert {row[1] for row in table.rows()} == {-3}


@full
def test_reassigned_row_ids_are_a_conflict(table):
    table.create(COLUMNS, "p", EVOLUTION)
    append(table, range(5), range(5, 10))
    append(table, range(10, 15), p=1)
    append(table, range(15, 20))
    planned, old = head(table), ranges(table)
    table.call("reassign_row_id")
    assert ranges(table) != old
    before = views(table)

    table.compact("--snapshot", planned, expect=3)

    assert table.compact()["files_removed"] == 3
    assert views(table) == before


@full
def test_a_global_index_still_finds_its_rows(table):
    table.create(COLUMNS, options={**EVOLUTION, **VECTORS})
    append(table, range(50), range(50, 100))
    table.call("create_global_index", "index_column => 'id', index_type => 'btree'")
    delete(table, "id = 60")
    query = f"SELECT * FROM {table.system('table_indexes')} WHERE index_type = 'btree'"
    indexes, before = table.spark.rows(query), table.rows("WHERE id IN (3, 60, 61)")

    assert table.compact()["files_added"] == 1

    table.expire()
    assert table.spark.rows(query) == indexes != []
    assert table.rows("WHERE id IN (3, 60, 61)") == before and len(before) == 2


@full
def test_nested_field_evolution_is_refused_by_name(table):
    table.create("id INT, b STRUCT<x: INT>", options={**EVOLUTION, "data-evolution.nested-field.enabled": "true"})
    table.insert("(1, NULL)", "(2, NULL)")
    before = table.contents()
    assert "nested-field evolution" in table.compact(expect=4)["error"]["message"]
    assert table.contents() == before


@full
@pytest.mark.parametrize("planner", ["binpack", "sizetiered"])
def test_many_small_ranges_fill_files_of_the_target_size_in_one_run(table, planner):
    table.create(COLUMNS, options={**EVOLUTION, "target-file-size": "16 kb"})
    append(table, *(range(start, start + 150) for start in range(0, 4500, 150)))
    before = table.rows()

    assert table.maintd("compact", table, "--planner", planner, "--full")["files_removed"] == 30

    sizes = [size for (size,) in table.files("file_size_in_bytes")]
    assert 1 < len(sizes) < 10 and max(sizes) < 24 << 10
    assert table.maintd("compact", table, "--planner", planner, "--full")["snapshot_ids"] == []
    assert table.rows() == before
