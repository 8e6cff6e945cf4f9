"""Each kind of table, and each job, after a type change."""

import json

import pytest

from daemon.helpers import Daemon
from default_rule.watch import look
from paimon_casts.helpers import KEYED
from paimon_iceberg.helpers import Exported
from paimon_indexes.helpers import IndexedTable
from paimon_statistics.test_analyze import check_against_spark

full = pytest.mark.full


def test_the_daemon_merges_a_bucket_after_a_varchar_grew(table, maintd):
    table.create("id INT, name VARCHAR(10)", options=KEYED)
    table.insert(*(f"({id}, 'old {id}'), ({id + 1}, NULL)" for id in range(3)))
    table.alter("ALTER COLUMN name TYPE VARCHAR(20)")
    table.insert(*(f"({id}, 'a longer name: {id}')" for id in range(2, 5)))
    before = table.rows()
    maintd.config["rules"] = [{"tables": "*", "options": {"threshold": {"quiet-for": "1ms"}}}]  # Spark is a batch job.

    daemon = Daemon(maintd)

    assert look(daemon, str(table))["state"] == "healthy"
    assert table.files("level") == [(5,)]
    assert table.rows() == before


def test_a_reader_casts_once_whatever_the_types_in_between(table):
    table.create("id INT, n INT, x FLOAT")
    table.insert("(1, 383, 0.1)")
    table.retype(n="TINYINT", x="DOUBLE")
    table.insert("(2, 5, 0.1)")
    table.retype(n="DOUBLE", x="STRING")
    assert table.rows() == [(1, 383.0, "0.1"), (2, 5.0, "0.1")]

    table.assert_merges()


@pytest.mark.parametrize(
    "options",
    [
        pytest.param({"sequence.field": "version"}, id="sequence-field"),
        pytest.param({"merge-engine": "partial-update", "fields.version.sequence-group": "v"}, id="group", marks=full),
        pytest.param(
            {
                "merge-engine": "aggregation",
                "fields.version.aggregate-function": "max",
                "fields.v.aggregate-function": "sum",
            },
            id="aggregation",
            marks=full,
        ),
    ],
)
def test_versions_are_cast_before_they_are_merged(table, options):
    table.create("id INT, version INT, v DOUBLE", options=KEYED | options)
    table.insert("(1, 9, 1.75)", "(1, 10, 2.75)")
    table.retype(version="STRING", v="INT")
    assert table.rows() == [(1, "9", 3 if "fields.v.aggregate-function" in options else 1)]

    table.assert_merges()


@full
@pytest.mark.parametrize(
    "options",
    [
        pytest.param({"changelog-producer": "lookup"}, id="lookup"),
        pytest.param({"changelog-producer": "lookup", "sequence.field": "version"}, id="sequence-field"),
        pytest.param({"changelog-producer": "lookup", "merge-engine": "partial-update"}, id="partial-update"),
        pytest.param({"changelog-producer": "lookup", "merge-engine": "first-row"}, id="first-row"),
        pytest.param({"changelog-producer": "lookup", "deletion-vectors.enabled": "true"}, id="vectors"),
    ],
)
def test_a_lookup_casts_the_older_values_as_java_does(table, twin, options):
    for t in (table, twin):
        t.create("id INT, version INT, v DOUBLE, list ARRAY<INT>", options=KEYED | options)
        t.insert(", ".join(f"({id}, 9, {id}.75, array({id}, NULL))" for id in range(500)))
        t.call("compact")
        t.insert("(1, 10, 0.5, NULL), (600, 1, NULL, array())")
        t.retype(version="STRING", v="DECIMAL(9, 1)", list="STRING")
        t.insert("(2, '91', NULL, 'new'), (601, '1', 1, NULL)")

    assert [skip["code"] for skip in table.maintd("compact", table)["skipped"]] == ["older_runs"]
    twin.call("compact", "compact_strategy => 'minor'")

    def changes(t) -> list[tuple]:
        t.spark.set("spark.paimon.incremental-between", "4,5")
        t.spark.set("spark.paimon.incremental-between-scan-mode", "changelog")
        try:
            return t.spark.rows(f"SELECT * FROM {t.system('audit_log')}")
        finally:
            t.spark.sql("RESET `spark.paimon.incremental-between`")
            t.spark.sql("RESET `spark.paimon.incremental-between-scan-mode`")

    assert table.rows() == twin.rows()
    assert changes(table) == changes(twin) != []


@full
def test_a_file_that_only_moves_up_keeps_its_schema(table):
    table.create("id INT, v INT", options=KEYED | {"target-file-size": "1 kb"})
    table.insert("(1, 383)")
    table.retype(v="TINYINT")
    [(path,)] = table.files()

    table.maintd("compact", table, "--full")

    assert table.files("file_path, schema_id, level") == [(path, 0, 5)]
    assert table.rows() == [(1, 127)]


@full
def test_updated_columns_and_row_ids_survive_under_data_evolution(table):
    table.create("id INT, v INT, w DOUBLE", options={"row-tracking.enabled": "true", "data-evolution.enabled": "true"})
    table.insert("(1, 383, 1.5), (2, 2, NULL)", "(3, NULL, 2e23)")
    table.spark.sql(
        f"MERGE INTO {table} t USING (SELECT 2 AS id) s ON t.id = s.id WHEN MATCHED THEN UPDATE SET t.v = 7"
    )
    table.retype(v="TINYINT", w="STRING")
    assert table.rows() == [(1, 127, "1.5"), (2, 7, None), (3, None, "1.9999999999999998E23")]
    ids = table.spark.rows(f"SELECT id, _ROW_ID FROM {table}")

    table.assert_merges()

    assert table.spark.rows(f"SELECT id, _ROW_ID FROM {table}") == ids


def test_where_does_not_trust_bounds_whose_order_a_cast_changes(table):
    table.create("n INT, name VARCHAR(3)")
    table.insert("(200, 'a'), (383, 'b')", "(300, 'a'), (400, 'b')", "(1, 'y')", "(2, 'z')")
    table.retype(n="TINYINT", name="VARCHAR(5)")
    assert table.rows("WHERE n = 127") == [(127, "b")]

    assert table.compact("--where", "n IS NULL")["files_removed"] == 0
    assert table.compact("--where", "n = 127 AND name < 'c'")["files_removed"] == 2

    assert table.rows("WHERE n = 127") == [(127, "b")]


@full
@pytest.mark.parametrize("options", [{}, KEYED], ids=["append", "keyed"])
def test_analyze_measures_the_values_that_readers_show(table, options):
    table.create("id INT, n INT, text STRING, list ARRAY<INT>", options=options)
    table.insert("(1, 200, '10', array(1)), (2, 383, '9', NULL)", "(3, 127, NULL, array())")
    table.retype(n="TINYINT", text="INT", list="STRING")

    _, _, columns = check_against_spark(table)

    assert (columns["n"]["distinctCount"], columns["text"]["max"]) == (2, "Optional[10]")


@full
def test_file_indexes_hold_the_cast_values(spark, maintd):
    table = IndexedTable.planned(spark, maintd)
    table.create("id INT, v INT", options={"file-index.bitmap.columns": "v", "file-index.bloom-filter.columns": "v"})
    table.insert("(1, 10), (2, NULL)", "(3, 30)")
    table.alter("ALTER COLUMN v TYPE STRING")

    table.compact()

    assert table.differences() == {}
    assert table.rows("WHERE v = '30'") == [(3, "30")]


@full
def test_iceberg_readers_see_the_cast_values_after_compaction(spark, maintd):
    table = Exported.planned(spark, maintd).create("id INT, v INT")
    table.insert("(1, 10), (2, NULL)", "(3, 9)")
    table.alter("ALTER COLUMN v TYPE STRING")

    table.compact()

    assert table.iceberg_rows() == table.rows() == [(1, "10"), (2, None), (3, "9")]
    assert table.iceberg_rows(clause="WHERE v = '9'") == [(3, "9")]


@full
def test_a_key_that_an_older_paimon_let_grow_is_merged(table):
    table.create("id VARCHAR(3), v INT", options=KEYED)
    table.insert("('a', 1), ('b', 1)", "('b', 2)")
    schema = json.loads((table.folder / "schema" / "schema-0").read_text())
    schema["id"], schema["fields"][0]["type"] = 1, "VARCHAR(9) NOT NULL"
    (table.folder / "schema" / "schema-1").write_text(json.dumps(schema))
    table.insert("('a', 3), ('longer', 3)")

    table.assert_merges()
