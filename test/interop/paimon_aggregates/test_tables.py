"""Tables with these aggregates under the daemon, under analyze, through schema changes, and with bad values."""

import pytest

from daemon.helpers import Daemon
from paimon_aggregates.cases import BY_TIME, COLLECT, LIMITED, MAPS, NESTED, PATCHED, SET_FUNCTIONS, SETS
from paimon_aggregates.helpers import ANY_GROUPING, assert_same, column
from paimon_statistics.test_analyze import shown

ONE_OF_EACH = [COLLECT[0], MAPS[0], BY_TIME[0], NESTED[2], PATCHED[0], LIMITED[0], *SETS]


def test_the_daemon_compacts_under_a_default_rule(table, maintd):
    table.define(ONE_OF_EACH)
    table.write(1, 6, 30, range(40))
    before = table.read()
    maintd.config["rules"] = [{"tables": "*"}]

    daemon = Daemon(maintd)
    daemon.until(lambda: any(job["job"] == "compact" and job["state"] == "done" for job in daemon.jobs()), "compacting")

    assert max(table.levels()) > 0
    assert_same(table.read(), before, ANY_GROUPING)


def test_analyze_counts_the_merged_rows(table, maintd):
    table.define(ONE_OF_EACH)
    table.write(1, 3, 30, range(40))

    maintd("analyze", table)

    rows, _, columns = shown(table)
    theta = f"c{len(ONE_OF_EACH) - 1}"
    query = f"SELECT count(*), count_if({theta} IS NULL), max(length({theta})) FROM {table}"
    assert [(rows, columns[theta]["nullCount"], columns[theta]["maxLen"])] == table.spark.rows(query)


@pytest.mark.full
def test_nested_rows_gain_lose_and_widen_fields(table):
    rows = "ARRAY<STRUCT<dropped: INT, k: INT NOT NULL, n: INT>>"
    table.define([column(function, rows, nested_key="k") for function in ("nested_update", "nested_partial_update")])
    table.insert("(1, array((0, 1, 1), (0, 2, 2)), array((0, 1, 1), (0, 2, 2)), 0)")
    for name in "c0", "c1":
        table.alter(f"DROP COLUMN {name}.element.dropped")
        table.alter(f"ADD COLUMN {name}.element.tags ARRAY<INT>")
        table.alter(f"ALTER COLUMN {name}.element.n TYPE BIGINT")
    table.insert("(1, array((2, NULL, array(5, 6))), array((2, NULL, array(5, 6))), 0)")

    table.compact("--full")

    assert table.levels() == {5}
    assert table.spark.rows(f"SELECT array_sort(c0), array_sort(c1) FROM {table}") == [
        (((1, 1, None), (2, None, (5, 6))), ((1, 1, None), (2, 2, (5, 6))))
    ]


@pytest.mark.full
def test_columns_that_are_not_null(table):
    table.define([column("collect", "ARRAY<INT> NOT NULL"), column("merge_map", "MAP<INT, INT> NOT NULL")])
    table.insert(
        "(1, array(), map(), 0), (2, array(1), map(1, 1), 0)", "(1, array(), map(), 0), (2, array(2), map(2, 2), 0)"
    )

    table.compact("--full")

    assert (table.rows(), table.levels()) == ([(1, (), (), 0), (2, (1, 2), ((1, 1), (2, 2)), 0)], {5})


@pytest.mark.parametrize(
    "function", [SET_FUNCTIONS[0], *(pytest.param(each, marks=pytest.mark.full) for each in SET_FUNCTIONS[1:])]
)
def test_damaged_bytes_fail_the_job_and_change_nothing(table, function):
    table.define([column(function)])
    table.insert(*[f"(7, X'{'ff' * 20}', 0)"] * 2)
    before = table.contents()

    message = table.compact("--full", expect=1)["error"]["message"]

    assert f'merging the key id="7": {function} of column "c0"' in message
    assert table.contents() == before
