"""After every type change that Paimon accepts, compaction gives the rows that Java's reader showed before."""

from pathlib import Path

import pytest

from paimon_casts.helpers import KEYED, RetypedTable

full = pytest.mark.full


@pytest.fixture(scope="module")
def matrix(module_spark):
    return module_spark.load(Path(__file__).with_name("TypeMatrix.java"))


def assert_same_columns(ours: str, theirs: str) -> None:
    for our_column, their_column in zip(ours.split("\n"), theirs.split("\n"), strict=True):
        assert our_column == their_column


@pytest.mark.parametrize(
    ("nested", "options"),
    [
        pytest.param(False, {}, id="append"),
        pytest.param(False, KEYED, id="keyed"),
        pytest.param(True, {}, id="nested-append", marks=full),
        pytest.param(True, KEYED, id="nested-keyed", marks=full),
        pytest.param(False, {"bucket": "1", "bucket-key": "id"}, id="bucketed", marks=full),
        pytest.param(False, {"row-tracking.enabled": "true"}, id="row-tracking", marks=full),
        pytest.param(
            False, {"row-tracking.enabled": "true", "data-evolution.enabled": "true"}, id="data-evolution", marks=full
        ),
        pytest.param(False, KEYED | {"merge-engine": "partial-update"}, id="partial-update", marks=full),
        pytest.param(False, KEYED | {"merge-engine": "aggregation"}, id="aggregation", marks=full),
        pytest.param(False, KEYED | {"changelog-producer": "full-compaction"}, id="changelog", marks=full),
    ],
)
def test_every_change_gives_the_rows_that_java_showed(matrix, table, nested, options):
    assert matrix.count() > 300
    warehouse = table.catalog.warehouse
    matrix.create(warehouse, nested, options)
    matrix.append(warehouse)
    before = matrix.read(warehouse)

    result = table.merge()

    assert (result["skipped"], result["files_removed"], result["files_added"]) == ([], 3, 1)
    assert_same_columns(matrix.read(warehouse), before)
    table.maintd("check", table, "--deep")
    if "bucket" in options:
        matrix.append(warehouse)
        before = matrix.read(warehouse)
        matrix.compact(warehouse)
        assert_same_columns(matrix.read(warehouse), before)


@full
def test_every_change_that_depends_on_the_time_zone_is_left_alone(matrix, spark, maintd):
    changes = list(matrix.zoned())
    assert len(changes) > 30
    for change in changes:
        table = RetypedTable.planned(spark, maintd)
        matrix.createZoned(table.catalog.warehouse, change)

        result = table.compact()

        [skip] = result["skipped"]
        assert (result["files_removed"], skip["code"]) == (0, "type_change"), change
        assert "time zone" in skip["reason"], change
