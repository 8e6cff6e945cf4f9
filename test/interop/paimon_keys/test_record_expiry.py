"""record-level.expire-time removes what Java's compaction does."""

import time

import pytest

TIMES = {
    "INT": "{}",
    "BIGINT": "{} * 1000L",
    "TIMESTAMP": "timestamp_seconds({})",
    "TIMESTAMP_NTZ": "CAST(timestamp_seconds({}) AS TIMESTAMP_NTZ)",
}
SUM = {"merge-engine": "aggregation", "fields.n.aggregate-function": "sum"}
EXPIRY = {"record-level.expire-time": "1 h", "record-level.time-field": "at"}


def values(type: str, *rows: tuple) -> str:
    """Takes the id, n and age in hours of each row."""
    now = int(time.time()) // 600 * 600
    at = lambda age: "NULL" if age is None else TIMES[type].format(int(now - 3600 * age))  # noqa: E731
    return ", ".join(f"({id}, {n}, {at(age)})" for id, n, age in rows)


@pytest.mark.parametrize(
    ("type", "options"),
    [
        ("BIGINT", {"changelog-producer": "lookup", "deletion-vectors.enabled": "true"}),
        pytest.param("INT", SUM, marks=pytest.mark.full),
        pytest.param("TIMESTAMP", {"changelog-producer": "full-compaction"}, marks=pytest.mark.full),
        pytest.param("TIMESTAMP_NTZ", {"changelog-producer": "lookup", **SUM}, marks=pytest.mark.full),
    ],
    ids=["vectors", "sums", "full compaction", "lookup"],
)
def test_expired_records_go_as_in_java(table, twin, type, options):
    commits = [
        values(type, (1, 1, 0), (2, 1, 2), (3, 1, None), (4, 1, 0)),
        values(type, (1, 2, 3), (2, 2, 0), (4, 2, 0), (5, 2, 2)),
    ]
    for each in table, twin:
        each.create(f"id INT, n INT, at {type}", options={**EXPIRY, **options})
    for commit in commits:
        for each in table, twin:
            each.insert(commit)

        table.compact("--full")

        twin.java_compact(full=True)
        assert table.read() == twin.read()
        assert "changelog-producer" not in options or table.new_changes() == twin.new_changes()
    assert [row[0] for row in table.rows()] == [1, 2, 3, 4]


def test_a_full_compaction_rewrites_only_the_files_that_have_expired_since(table):
    table.create("id INT, n INT, at INT", options={**EXPIRY, "compaction.small-file-ratio": "0"})
    table.insert(values("INT", (1, 1, 0.5), (2, 1, 0)), values("INT", (3, 1, 0)))
    table.compact("--full")
    table.alter("SET TBLPROPERTIES ('record-level.expire-time' = '25 min')")

    assert table.compact("--full")["files_removed"] == 1

    assert [row[0] for row in table.rows()] == [2, 3]
    assert table.compact("--full")["snapshot_ids"] == []


def test_a_row_that_has_expired_but_is_still_there_is_masked_by_its_successor(table):
    table.create("id INT, n INT, at INT", options={**EXPIRY, "deletion-vectors.enabled": "true"})
    table.spark.sql(f"INSERT INTO {table} SELECT id, hash(id), {int(time.time()) - 1800} FROM range(5000)")
    table.compact("--full")
    table.alter("SET TBLPROPERTIES ('record-level.expire-time' = '25 min')")
    table.insert(values("INT", (1, 7, 0)))

    assert table.compact()["files_removed"] == 0

    assert [row[1] for row in table.rows("WHERE id = 1")] == [7]
