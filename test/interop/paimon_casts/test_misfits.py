"""Values that have no cast, and nulls in a column that became NOT NULL."""

import pytest

from harness.spark import SparkError
from paimon_casts.helpers import KEYED

full = pytest.mark.full
MAY_FORBID_NULLS = {"alter-column-null-to-not-null.disabled": "false"}


def assert_left_alone(table, *words: str) -> None:
    """Checks that the table's first file stays, and that the reason has some words."""
    [(path,)] = table.spark.sql(f"SELECT file_path FROM {table.system('files')} ORDER BY min_sequence_number LIMIT 1")

    skipped = table.merge()["skipped"]

    assert any(all(word in skip["reason"] for word in words) for skip in skipped), skipped
    assert (path,) in table.files()


@pytest.mark.parametrize("options", [{}, pytest.param(KEYED, marks=full)], ids=["append", "keyed"])
def test_a_column_that_became_not_null_is_merged(table, options):
    table.create("id INT, v INT, r STRUCT<x: INT>", options=options | MAY_FORBID_NULLS)
    table.insert("(1, 1, struct(1))", "(2, 2, NULL)")
    table.retype(v="STRING NOT NULL")
    changes = table.spark.jvm.org.apache.paimon.schema.SchemaChange
    path = table.spark.gateway.new_array(table.spark.jvm.java.lang.String, 2)
    path[0], path[1] = "r", "x"
    table.spark.paimon_table(str(table)).schemaManager().commitChanges([changes.updateColumnNullability(path, False)])
    table.insert("(3, 'three', struct(3))")

    table.assert_merges()


@pytest.mark.parametrize("options", [pytest.param({}, marks=full), KEYED], ids=["append", "keyed"])
@pytest.mark.parametrize(
    ("value", "new_type", "reason"),
    [
        pytest.param("'x1'", "INT", '"x1"', id="text"),
        pytest.param("'1000'", "DECIMAL(3, 0)", "too many digits", id="overflow", marks=full),
    ],
)
def test_a_file_on_which_java_fails_is_left_alone(table, options, value, new_type, reason):
    table.create("id INT, v STRING", options=options)
    table.insert(f"(1, '1'), (2, {value})", "(1, '3')", "(4, '4')")
    table.retype(v=new_type)
    with pytest.raises(SparkError):
        table.rows()

    assert_left_alone(table, reason, 'column "v"')

    table.maintd("check", table, "--deep")
    table.retype(v="STRING")
    assert (2, value.strip("'")) in table.rows()
    table.assert_merges()


@full
@pytest.mark.parametrize("options", [{}, KEYED], ids=["append", "keyed"])
def test_a_null_in_a_not_null_column_is_left_alone(table, options):
    table.create("id INT, v INT", options=options | MAY_FORBID_NULLS)
    table.insert("(1, 1), (2, NULL)", "(1, 3)", "(4, 4)")
    table.retype(v="INT NOT NULL")

    assert_left_alone(table, "column v is required")


@pytest.mark.parametrize(
    "options",
    [
        pytest.param({"deletion-vectors.enabled": "true"}, id="vectors"),
        pytest.param(KEYED, id="keyed"),
        pytest.param(KEYED | {"changelog-producer": "full-compaction"}, id="changelog", marks=full),
    ],
)
def test_rows_that_were_repaired_before_the_change_do_not_count(table, options):
    table.create("id INT, v STRING, n INT", options=options | MAY_FORBID_NULLS)
    table.insert("(1, '1', 1), (2, 'two', 2), (3, '3', NULL), (4, 'gone', NULL), (5, '5', 5)")
    table.spark.sql(f"UPDATE {table} SET v = cast(id AS STRING), n = id WHERE id IN (2, 3)")
    table.spark.sql(f"UPDATE {table} SET v = '0', n = 0 WHERE id = 4")
    table.spark.sql(f"DELETE FROM {table} WHERE id = 4")
    table.retype(v="INT", n="INT NOT NULL")
    assert table.rows() == [(id, id, id) for id in (1, 2, 3, 5)]

    table.assert_merges()


def test_a_cast_by_the_time_zone_spares_only_the_older_files(table):
    table.create("id INT, at TIMESTAMP_NTZ")
    table.insert("(1, TIMESTAMP_NTZ '2024-01-01 10:00:00')")
    table.retype(at="TIMESTAMP(6) WITH LOCAL TIME ZONE")
    table.insert("(2, NULL)", "(3, TIMESTAMP '2024-01-01 10:00:00')")
    before = table.rows()

    result = table.compact()

    [skip] = result["skipped"]
    assert (result["files_removed"], skip["code"]) == (2, "type_change")
    assert "time zone" in skip["reason"]
    assert table.rows() == before
