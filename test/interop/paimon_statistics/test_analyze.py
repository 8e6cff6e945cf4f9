"""Spark shows our statistics, computes the same, and goes on committing."""

import json
from pathlib import Path

import pytest

from paimon.test_live_writer import WRITER, acknowledged

EVERY_TYPE = Path(__file__).parent.parent / "paimon" / "EveryType.java"

COLUMNS = {
    "BOOLEAN": ("true", "false"),
    "TINYINT": ("-128", "7"),
    "SMALLINT": ("-300", "7"),
    "INT": ("NULL", "NULL"),
    "BIGINT": ("-9223372036854775808", "9223372036854775807"),
    "FLOAT": ("0.1", "1e10"),
    "DOUBLE": ("-1.5e-300", "1e300"),
    "DECIMAL(5, 2)": ("-0.50", "100"),
    "DECIMAL(38, 9)": ("-100000000000000000000", "0.000000001"),
    "DATE": ("'1969-12-31'", "'2024-02-29'"),
    "TIMESTAMP": ("'1969-12-31 23:59:59.999999'", "'2024-06-01 10:00:01'"),
    "TIMESTAMP_NTZ": ("'1900-01-01 00:00:00'", "'9999-12-31 23:59:59.00012'"),
    "STRING": ("''", "repeat('é😀', 500)"),
    "VARCHAR(9)": ("NULL", "NULL"),
    "CHAR(4)": ("'ab'", "'abcd'"),
    "BINARY": ("X'ff00'", "X'010203'"),
}


def analyze(table, *flags, expect=0):
    return table.maintd("analyze", table, *flags, expect=expect)


def shown(table) -> tuple[int, int, dict]:
    """The row count, the size and the columns of the $statistics table."""
    query = f"SELECT mergedRecordCount, mergedRecordSize, colstat FROM {table.system('statistics')}"
    [(rows, size, columns)] = table.spark.rows(query)
    return rows, size, json.loads(columns)


def parsed(table) -> tuple[int, int, dict]:
    """The same, but with the bounds as Java prints them after parsing."""
    rows, size, columns = shown(table)
    for name, column in table.spark.paimon_table(str(table)).statistics().get().colStats().items():
        columns[name] |= {"min": column.min().toString(), "max": column.max().toString()}
    return rows, size, columns


def check_against_spark(table):
    analyze(table)
    ours = parsed(table)
    table.spark.sql(f"ANALYZE TABLE {table} COMPUTE STATISTICS FOR ALL COLUMNS")
    assert ours == parsed(table)
    return ours


def test_every_type_has_the_figures_that_spark_computes(table):
    table.create(", ".join(f"c{i} {type}" for i, type in enumerate(COLUMNS)), "c1")
    first, second = (", ".join(f"CAST({pair[n]} AS {type})" for type, pair in COLUMNS.items()) for n in (0, 1))
    table.insert(f"({first}), ({second})", f"({second}), ({', '.join(['NULL'] * len(COLUMNS))})")
    rows, _, columns = check_against_spark(table)
    assert (rows, len(columns)) == (4, len(COLUMNS))
    assert analyze(table)["snapshot_ids"] == []  # Spark's are as good as ours.


@pytest.mark.parametrize("partitioned", [False, pytest.param(True, marks=pytest.mark.full)])
def test_java_parses_the_types_that_spark_lacks(table, partitioned):
    every_type = table.spark.load(EVERY_TYPE)
    every_type.create(table.catalog.warehouse, partitioned, {})
    every_type.append(table.catalog.warehouse)
    assert [skip["code"] for skip in analyze(table)["skipped"]] == ["column_type"] * 2
    every_type.append(table.catalog.warehouse)
    assert table.snapshot(3)["statistics"] == table.snapshot(2)["statistics"]
    bounds = {name: (column["min"], column["max"]) for name, column in parsed(table)[2].items()}
    expected = {
        "time3": (1000, 45_296_780),
        "ts0": ("1969-12-31T23:59:59", "2024-01-01T10:00"),
        "ts9": ("1969-12-31T23:59:58.000000001", "9999-01-01T10:00:00.123456789"),
        "ltz": ("1970-01-01T00:00", "2024-06-01T10:00:01"),
        "f": ("-0.0", "1.0E10"),
    }
    assert {name: bounds[name] for name in expected} == {
        name: tuple(f"Optional[{bound}]" for bound in pair) for name, pair in expected.items()
    }


def test_bounds_that_could_stop_a_writer_or_a_planner_are_left_out(table):
    table.create("id INT, nan DOUBLE, infinite FLOAT, late TIMESTAMP_NTZ, early TIMESTAMP_NTZ")
    table.insert(
        "(1, double('NaN'), float('Infinity'), TIMESTAMP_NTZ'+10000-01-01', TIMESTAMP_NTZ'0000-01-01'),"
        "(2, -0.0D, 1, TIMESTAMP_NTZ'2000-01-01', TIMESTAMP_NTZ'2000-01-01'), (3, 0.0D, 1, NULL, NULL)"
    )
    analyze(table)
    columns = shown(table)[2]
    assert [name for name, column in columns.items() if "min" in column or "max" in column] == ["id"]
    assert columns["nan"]["distinctCount"] == 2
    table.insert("(4, 1, 1, NULL, NULL)")
    table.spark.set("spark.sql.cbo.enabled", "true")
    assert len(table.rows("a JOIN (SELECT 1D AS x) b ON a.nan = b.x WHERE infinite > 0")) == 1


def test_spark_plans_with_them_and_goes_on_committing_and_expiring(table):
    table.create("id BIGINT, s STRING")
    table.spark.sql(f"INSERT INTO {table} SELECT id, string(id % 10) FROM range(0, 50000, 1, 2)")
    result = analyze(table)
    assert result["snapshot_ids"] == ["2"]
    assert (table.snapshot(2)["commitKind"], table.snapshot(2)["totalRecordCount"]) == ("ANALYZE", 50000)
    assert shown(table)[2]["id"]["distinctCount"] == pytest.approx(50000, 0.015)
    described = dict(table.spark.sql(f"DESCRIBE EXTENDED {table} s"))
    assert (described["distinct_count"], described["num_nulls"], described["max_col_len"]) == ("10", "0", "1")
    before = table.contents()
    assert analyze(table)["snapshot_ids"] == []
    assert table.contents() == before

    table.insert("(-1, 'x')")
    table.compact()
    table.expire()
    assert shown(table)[0] == 50000
    table.alter("RENAME COLUMN s TO renamed")
    analyze(table, "--columns", "renamed")
    table.insert("(-2, 'y')")
    table.expire()
    assert (shown(table)[0], list(shown(table)[2])) == (50001, ["renamed"])
    assert not Path(result["files"][0]).exists()
    assert len(table.rust_rows("id")) == 50002


@pytest.mark.parametrize(
    "options",
    [
        {"primary-key": "id", "bucket": "2"},
        {"deletion-vectors.enabled": "true"},
        pytest.param({"primary-key": "id", "bucket": "-1"}, marks=pytest.mark.full),
        pytest.param({"primary-key": "id", "bucket": "1", "sequence.field": "v"}, marks=pytest.mark.full),
    ],
    ids=str,
)
def test_replaced_and_deleted_rows_do_not_count(table, options):
    table.create("id INT, v STRING", options=options)
    table.insert("(1, 'gone'), (2, 'b'), (3, 'replaced'), (4, NULL)", "(3, 'c'), (5, 'b')")
    table.spark.sql(f"DELETE FROM {table} WHERE id = 1")
    rows, _, columns = check_against_spark(table)
    assert (rows, columns["id"]["min"]) == (len(table.rows()), "Optional[2]")


@pytest.mark.full
@pytest.mark.parametrize("engine", ["first-row", "partial-update", "aggregation"])
def test_rows_are_merged_by_the_tables_engine(table, engine):
    sums = {"fields.a.aggregate-function": "sum"} if engine == "aggregation" else {}
    options = {"primary-key": "id", "bucket": "1", "merge-engine": engine, "write-only": str(engine != "first-row")}
    table.create("id INT, a INT, b STRING", options=options | sums)
    table.insert("(1, 10, NULL), (2, 20, 'x')", "(1, NULL, 'long'), (2, 5, NULL), (3, NULL, NULL)")
    analyze(table, "--columns", "a")
    assert check_against_spark(table)[0] == 3


def test_columns_that_were_updated_in_files_of_their_own_count_once(table):
    table.create("id INT, v INT", options={"row-tracking.enabled": "true", "data-evolution.enabled": "true"})
    table.insert("(1, 10), (2, 20), (3, 30)")
    source = "(SELECT 3 AS id, 20 AS v) s"
    table.spark.sql(f"MERGE INTO {table} t USING {source} ON t.id = s.id WHEN MATCHED THEN UPDATE SET t.v = s.v")
    rows, _, columns = check_against_spark(table)
    assert (rows, columns["v"]["max"]) == (3, "Optional[20]")


def test_a_branch_has_statistics_of_its_own(table):
    table.create("id INT")
    table.insert("(1)")
    table.call("create_tag", "tag => 'one'")
    table.call("create_branch", "branch => 'b', tag => 'one'")
    table.spark.sql(f"INSERT INTO {table.system('branch_b')} VALUES (2), (3)")
    analyze(table, "--branch", "b", "--no-columns")
    table.spark.sql(f"INSERT INTO {table.system('branch_b')} VALUES (4)")
    assert table.spark.value(f"SELECT mergedRecordCount FROM {table.system('branch_b$statistics')}") == 3
    assert table.spark.rows(f"SELECT * FROM {table.system('statistics')}") == []


def test_rows_that_cannot_be_read_are_refused_by_name(table):
    table.create("id INT", options={"file.format": "orc"})
    table.insert("(1)")
    before = table.contents()
    assert "orc" in analyze(table, expect=4)["error"]["message"].lower()
    assert table.contents() == before


@pytest.mark.full
def test_statistics_land_beside_a_busy_writer(table, java):
    table.create("id INT", options={"commit.max-retries": "100", "commit.max-retry-wait": "50 ms"})
    writer = java.start(WRITER, table.folder, "slow")
    writer.wait_for_line("acknowledged 1")
    ours = []
    while len(ours) < 30:
        assert writer.running, writer.stderr
        ours += analyze(table)["snapshot_ids"]
    writer.send("stop")
    writer.wait()
    assert table.rows() == acknowledged(writer)
    assert {table.snapshot(id)["commitKind"] for id in ours} == {"ANALYZE"}
    assert all((table.folder / "statistics" / table.snapshot(id)["statistics"]).exists() for id in ours)
