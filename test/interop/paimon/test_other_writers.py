"""Tables that Flink, pypaimon and maintd itself wrote."""

import datetime
from pathlib import Path

import pyarrow as pa
import pytest
from pypaimon import CatalogFactory, Schema

from harness.rows import arrow_rows


@pytest.mark.parametrize("options", [{}, {"bucket": "2", "bucket-key": "id"}], ids=["unaware", "bucketed"])
def test_pypaimon_writes_before_and_after_a_compaction(table, options):
    columns = pa.schema(
        {
            "id": pa.int32(),
            "tags": pa.list_(pa.string()),
            "point": pa.struct({"x": pa.float64(), "labels": pa.map_(pa.string(), pa.int64())}),
            "at": pa.timestamp("us"),
            "day": pa.date32(),
        }
    )
    catalog = CatalogFactory.create({"warehouse": table.catalog.warehouse})
    catalog.create_table("db.t", Schema.from_pyarrow_schema(columns, partition_keys=["day"], options=options), False)

    def append(ids: range) -> None:
        rows = [
            {
                "id": id,
                "tags": [str(id), None],
                "point": {"x": id / 2, "labels": [("n", id)]} if id % 3 else None,
                "at": datetime.datetime(2026, 1, 1, microsecond=id),
                "day": datetime.date(2026, 1, 1 + id % 2),
            }
            for id in ids
        ]
        builder = catalog.get_table("db.t").new_batch_write_builder()
        write = builder.new_write()
        write.write_arrow(pa.Table.from_pylist(rows, columns))
        builder.new_commit().commit(write.prepare_commit())
        write.close()

    def read() -> list[tuple]:
        builder = catalog.get_table("db.t").new_read_builder()
        return arrow_rows(builder.new_read().to_arrow(builder.new_scan().plan().splits()))

    for start in range(0, 60, 20):
        append(range(start, start + 20))
    before = read()

    assert table.compact()["rows_written"] == 60

    assert read() == table.rows() == table.rust_rows() == before
    append(range(60, 70))
    assert read() == table.rows()
    assert read()[:60] == before and len(read()) == 70


@pytest.mark.full
def test_flink_with_an_older_paimon_writes_before_and_after_a_compaction(table, java):
    flink = java.start(Path(__file__).with_name("FlinkWriter.java"), table.catalog.warehouse, engine="flink")
    sent = []

    def run(statement: str) -> list[str]:
        seen = len(flink.lines())
        sent.append(statement)
        flink.send(" ".join(statement.split()))
        flink.wait_for_line(f"done {len(sent)}")
        return [line for line in flink.lines()[seen:] if line.startswith("row ")]

    def insert(id: int) -> None:
        run(f"""INSERT INTO db.t VALUES ({id}, TIME '10:00:0{id}', TIMESTAMP '1969-01-01 00:00:00.12345678{id}',
            MAP['k', ARRAY[{id}]], DATE '2024-01-01')""")

    run("""CREATE TABLE db.t (id INT, clock TIME, ts TIMESTAMP(9), m MAP<STRING, ARRAY<INT>>, dt DATE)
        PARTITIONED BY (dt) WITH ('bucket' = '1', 'bucket-key' = 'id', 'write-only' = 'true')""")
    insert(2)
    insert(1)
    before = run("SELECT * FROM db.t")
    assert len(before) == 2

    assert table.compact()["files_removed"] == 2

    insert(3)
    after = run("SELECT * FROM db.t")
    assert after[:2] == before and len(after) == 3


def test_java_reads_and_extends_the_table_of_the_demo(spark, maintd, tmp_path):
    maintd("demo", "--dir", tmp_path / "demo")
    [schema] = (tmp_path / "demo").rglob("schema-0")
    catalog = spark.paimon_catalog()
    schema.parent.parent.rename(catalog.location("t"))
    table = catalog.table("t")
    *appends, compaction = spark.rows(
        f"SELECT snapshot_id, commit_kind, total_record_count FROM {catalog}.db.`t$snapshots`"
    )
    assert compaction[1] == "COMPACT"

    rows = spark.rows(f"SELECT * FROM {table} VERSION AS OF {appends[-1][0]}")

    assert len(rows) == compaction[2] > 0
    assert spark.rows(f"SELECT * FROM {table}") == rows
    spark.sql(f"INSERT INTO {table} SELECT * FROM {table} LIMIT 1")
    assert spark.value(f"SELECT count(*) FROM {table}") == len(rows) + 1
