"""Rows keep their ids and sequence numbers when they move to another file."""

import pytest

from paimon_vectors.tables import (
    COLUMNS,
    TRACKING,
    VECTORS,
    append,
    assert_settled,
    delete,
    head,
    merge,
    python_rows,
    tracked,
)

FILTERS = ["", "WHERE v < 0", "WHERE _ROW_ID BETWEEN 4 AND 11", "WHERE _SEQUENCE_NUMBER = 2", "WHERE s IS NULL"]


@pytest.mark.parametrize(
    "options",
    [
        pytest.param(VECTORS, id="vectors"),
        pytest.param({}, id="copy-on-write", marks=pytest.mark.full),
    ],
)
def test_ids_and_sequence_numbers_survive(table, options):
    table.create(COLUMNS, "p", {**TRACKING, **options})
    append(table, range(5), range(5, 10))
    append(table, range(10, 15), range(15, 20), p=1)
    delete(table, "id IN (1, 16)")
    table.spark.sql(f"UPDATE {table} SET v = -1 WHERE id = 6")

    for round in range(2):
        before, old = [tracked(table, where) for where in FILTERS], head(table)

        assert table.compact()["files_added"] == 2 - round

        assert [tracked(table, where) for where in FILTERS] == before
        assert tracked(table, f"VERSION AS OF {old}") == before[0]
        assert table.snapshot(old + 1)["nextRowId"] == table.snapshot(old)["nextRowId"]
        assert python_rows(table) == [row[:4] for row in before[0]]
        assert_settled(table)
        append(table, range(20 + round, 21 + round))
        merge(table, [round * 2], "s = NULL")

    before = tracked(table)
    untouched = set(range(20)) - {0, 1, 2, 6, 16}  # with vectors, Spark gives an updated row a new id
    assert {row[0]: row[4:] for row in before if row[0] in untouched} == {id: (id, id // 5 + 1) for id in untouched}
    table.call("compact", "options => 'compaction.min.file-num=2'")
    table.expire()
    assert tracked(table) == before


@pytest.mark.full
def test_statistics_of_some_columns_still_find_the_rows(table):
    table.create(COLUMNS, options={**TRACKING, "fields.v.stats-mode": "none"})
    append(table, range(5), range(5, 10))
    filters = [*FILTERS, "WHERE v = 70", "WHERE id = 9", "WHERE s = '0'"]
    before = [tracked(table, where) for where in filters]

    assert table.compact()["files_added"] == 1

    assert [tracked(table, where) for where in filters] == before
    assert python_rows(table) == table.rows()
