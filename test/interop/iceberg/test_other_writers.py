"""Tables that PyIceberg, Flink and maintd's demo wrote."""

import datetime
import decimal

import pyarrow as pa
import pytest
from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.transforms import BucketTransform, DayTransform

from harness.rows import arrow_rows
from iceberg.helpers import HERE, Table


@pytest.mark.parametrize("version", ["1", "2"])
def test_a_table_that_pyiceberg_wrote(spark, maintd, version):
    t = Table(spark, maintd, spark.iceberg_catalog(type="jdbc"))
    uri = t.catalog.settings["uri"].replace("sqlite:", "sqlite:///")
    catalog = SqlCatalog(t.catalog.name, uri=uri, warehouse=f"file://{t.catalog.warehouse}")
    rows = pa.table(
        {
            "id": [1, 2, 3, None],
            "at": [datetime.datetime(2026, 1, 1 + n % 2, n) for n in range(4)],
            "the price": pa.array([decimal.Decimal("-1.25"), None, 3, 4], pa.decimal128(7, 2)),
            "tags": [["a"], [], None, [None]],
            "point": [{"x": 1.5}, None, {"x": None}, {"x": float("nan")}],
        }
    )
    table = catalog.create_table("db.t", rows.schema, properties={"format-version": version})
    with table.update_spec() as spec:
        spec.add_field("at", DayTransform()).add_field("id", BucketTransform(2))
    for _ in range(3):
        table.append(rows)
    before = arrow_rows(table.scan().to_arrow())

    assert t.compact()["rows_written"] == 12

    assert t.rows() == arrow_rows(table.refresh().scan().to_arrow()) == before
    table.append(rows)
    assert len(t.rows("WHERE id = 3")) == 4
    t.check_totals()


def test_java_reads_and_extends_the_demos_table(spark, maintd, tmp_path):
    tables = maintd("demo", "--dir", tmp_path / "demo", "--planner", maintd.binpack)["tables"]
    [shown] = [table for table in tables if table["format"] == "iceberg"]
    name = f"{spark.iceberg_catalog(tmp_path / 'demo')}.iceberg.orders"
    appended = spark.iceberg_table(name).currentSnapshot().parentId()
    digest = f"SELECT count(*), sum(hash(*)) FROM {name}"

    assert spark.rows(digest) == spark.rows(f"{digest} VERSION AS OF {appended}")
    assert spark.rows(digest)[0][0] == shown["compaction"]["rows_written"] > 0
    spark.sql(f"INSERT INTO {name} SELECT * FROM {name} LIMIT 1")
    assert spark.rows(digest)[0][0] == shown["compaction"]["rows_written"] + 1


@pytest.mark.full
def test_a_table_that_flink_streamed_into(spark, maintd, java):
    t = Table(spark, maintd, spark.iceberg_catalog())
    opens = [f"--add-opens=java.base/java.{package}=ALL-UNNAMED" for package in ("util", "lang", "nio")]

    def flink(*statements):
        catalog = f"'type' = 'iceberg', 'catalog-type' = 'hadoop', 'warehouse' = 'file://{t.catalog.warehouse}'"
        source = "'connector' = 'datagen', 'rows-per-second' = '100', 'fields.id.kind' = 'sequence'"
        setup = [
            f"CREATE CATALOG lake WITH ({catalog})",
            f"CREATE TABLE source (id INT, name STRING, price DECIMAL(12,2), ts TIMESTAMP(6), tags ARRAY<STRING>)"
            f" WITH ({source}, 'fields.id.start' = '1', 'fields.id.end' = '500')",
        ]
        return java.run(HERE / "FlinkWriter.java", *setup, *statements, engine="flink", options=opens)

    insert = "INSERT INTO lake.db.t SELECT *, MOD(id, 2) FROM source"
    columns = "id INT, name STRING, price DECIMAL(12,2), ts TIMESTAMP(6), tags ARRAY<STRING>, p INT"
    flink(f"CREATE TABLE lake.db.t ({columns}) PARTITIONED BY (p)", insert)
    before = t.rows()

    result = t.compact()

    assert (result["files_added"], result["rows_written"]) == (2, 500)
    assert t.rows() == before
    output = flink(insert, "SELECT id FROM lake.db.t")
    ids = sorted(int(line.split()[1]) for line in output.splitlines() if line.startswith("row "))
    assert ids == sorted([*range(1, 501)] * 2)
