"""A few new rows are merged by themselves, unless one of their keys needs the older runs."""

import pytest

TRIGGER = {"num-sorted-run.compaction-trigger": "3", "num-levels": "6"}
BY_VERSION = {"merge-engine": "partial-update", "sequence.field": "version"}


def with_a_large_run(table, options: dict):
    table.create("id INT, version INT, a DOUBLE, b DOUBLE", options={**TRIGGER, **options})
    table.spark.sql(f"INSERT INTO {table} SELECT id, 5, rand(1), rand(2) FROM range(20000)")
    table.compact("--full")


@pytest.mark.parametrize(
    "options",
    [
        BY_VERSION,
        pytest.param({"merge-engine": "aggregation", "fields.a.aggregate-function": "sum"}, marks=pytest.mark.full),
        pytest.param({"merge-engine": "first-row"}, marks=pytest.mark.full),
    ],
    ids=["sequence field", "float sum", "first row"],
)
def test_new_rows_leave_the_large_run_alone(table, twin, options):
    for each in table, twin:
        with_a_large_run(each, options)
        each.insert(*(f"(7, {n}, 0.{n}, NULL), ({20000 + n}, {n}, 0.1, 0.2)" for n in (6, 7, 8)))
    twin.java_compact()

    result = table.compact()

    assert result["files_removed"] == 3 and result["rows_written"] <= 4
    assert table.read() == twin.read()


def test_a_merge_takes_the_older_runs_that_a_key_needs_and_no_more(table):
    with_a_large_run(table, BY_VERSION)
    table.insert(*(f"({id}, 5, 1, 1)" for id in ("-1", "30000")))
    table.spark.sql(f"INSERT INTO {table} SELECT id + 20000, 5, rand(3), rand(4) FROM range(2000)")
    table.compact()
    assert table.levels() == {4, 5}

    # The key's older version belongs between these, and must keep overriding the first.
    for key, levels in (20007, {4, 5}), (7, {5}):
        table.insert(f"({key}, 1, -1, -1)", f"({key}, 9, NULL, -2)")
        before = table.read()

        [group] = table.maintd("plan", table)["groups"]
        result = table.compact()

        assert "the older runs that its keys need" in group["reason"]
        assert not set(group["files"]) & {file for skip in result["skipped"] for file in skip["files"]}
        assert (table.read(), table.levels()) == (before, levels)
        table.insert("(-2, 1, 1, 1)")
        table.compact("-o", "compaction.force-up-level-0=true")
