"""Spark, the Java API and pypaimon on the managed catalog, while maintd uses its database directly."""

import json
import os
from pathlib import Path

import pyarrow as pa
import pytest
from pypaimon import CatalogFactory, Schema

from harness import tools
from harness.process import Process
from harness.rows import arrow_rows
from harness.spark import SparkError


def assert_totals_are_exact(table):
    head = table.maintd("snapshots", table)["snapshots"][-1]
    sizes = [size for (size,) in table.files("file_size_in_bytes")]
    assert (head["num_files"], head["total_file_size_in_bytes"]) == (len(sizes), sum(sizes))


def test_spark_takes_a_table_through_its_life(spark, maintd, serve):
    table, _ = serve()
    table.create("id INT, dt STRING", "dt", {"compaction.min.file-num": "2"})
    table.insert("(1, 'a'), (2, 'b/c')", "(3, 'a')")
    table.call("create_tag", "tag => 'two'")
    table.alter("ADD COLUMN note STRING")
    table.insert("(4, 'a', 'x')")
    rows = [(1, "a", None), (2, "b/c", None), (3, "a", None), (4, "a", "x")]
    assert maintd("compact", table, "--full")["files_removed"] == 3
    assert table.rows() == rows
    assert_totals_are_exact(table)
    assert spark.rows(f"SELECT record_count, file_count FROM {table.system('partitions')}") == [(1, 1), (3, 1)]

    table.call("create_branch", "branch => 'side', tag => 'two'")
    side = table.system("branch_side")
    spark.sql(f"INSERT INTO {side} VALUES (9, 'a')")
    assert maintd("compact", table, "--full", "--branch", "side")["files_removed"] == 3
    assert spark.rows(f"SELECT id FROM {side}") == [(1,), (2,), (3,), (9,)]

    table.call("rollback", "version => '1'")
    table.insert("(5, 'a', 'y')")
    assert table.rows() == [*rows[:2], (5, "a", "y")]
    assert spark.rows(f"SELECT * FROM {table.system('tags')}") == []
    assert_totals_are_exact(table)

    table.call("fast_forward", "branch => 'side'")
    table.call("delete_branch", "branch => 'side'")
    table.insert("(10, 'a')")
    assert spark.rows(f"SELECT * FROM {table.system('branches')}") == []

    spark.sql(f"ALTER TABLE {table} RENAME TO db.renamed")
    with pytest.raises(SparkError, match="TABLE_OR_VIEW_NOT_FOUND"):
        table.rows()
    assert table.create("other INT").rows() == []
    assert spark.rows(f"SELECT id FROM {table.catalog.table('renamed')}") == [(1,), (2,), (3,), (9,), (10,)]


@pytest.mark.parametrize("registers", ["false", pytest.param("true", marks=pytest.mark.full)])
def test_everyday_statements_work_and_keep_the_totals_exact(spark, maintd, serve, registers):
    table, options = serve()
    table.create("id INT, dt STRING", "dt", {"metastore.partitioned-table": registers})
    table.insert("(1, 'a'), (2, 'a'), (3, 'b/c'), (4, NULL), (5, 'd')")
    spark.sql(f"DELETE FROM {table} WHERE id = 1")
    spark.sql(f"INSERT OVERWRITE {table} PARTITION (dt = 'b/c') VALUES (6), (7)")
    table.alter("DROP PARTITION (dt = 'd')")
    spark.sql(f"ANALYZE TABLE {table} COMPUTE STATISTICS")
    table.call("compact_manifest")
    assert_totals_are_exact(table)
    listed = CatalogFactory.create(options).list_partitions_paged("db.t").elements
    counts = {partition.spec["dt"]: partition.record_count for partition in listed}
    assert counts == {"a": 1, "b/c": 2, "__DEFAULT_PARTITION__": 1}
    assert len(spark.sql(f"SHOW PARTITIONS {table}")) == 3
    assert spark.sql(f"DESCRIBE EXTENDED {table}")
    assert spark.rows(f"SELECT id FROM {table} VERSION AS OF 2") == [(2,), (3,), (4,), (5,)]

    copy = table.catalog.table("copy")
    spark.sql(f"CREATE TABLE {copy} USING paimon AS SELECT * FROM {table}")
    spark.sql(f"CREATE OR REPLACE TABLE {copy} USING paimon AS SELECT id FROM {table} WHERE id > 4")
    assert spark.rows(f"SELECT * FROM {copy}") == [(6,), (7,)]
    assert [row[1] for row in spark.rows(f"SHOW TABLES IN {table.catalog}.db")] == ["copy", "t"]
    spark.sql(f"TRUNCATE TABLE {table}")
    assert table.rows() == []
    assert_totals_are_exact(table)


CHANGES = [
    "ADD COLUMN deep STRUCT<a: ARRAY<STRUCT<b: INT, c: STRUCT<d: INT>>>, e: MAP<STRING, STRUCT<f: INT>>> COMMENT 'x'",
    "ADD COLUMN deep.a.element.g BIGINT FIRST",
    "ADD COLUMN deep.e.value.h STRING AFTER f",
    "RENAME COLUMN s.x TO y",
    "RENAME COLUMN seq TO version",
    "RENAME COLUMN id TO key",
    "ALTER COLUMN s.y TYPE BIGINT",
    "ALTER COLUMN list.element TYPE BIGINT",
    "ALTER COLUMN n TYPE DECIMAL(12, 2)",
    "ALTER COLUMN n DROP NOT NULL",
    "ALTER COLUMN n COMMENT 'a number'",
    "ALTER COLUMN n FIRST",
    "ALTER COLUMN n AFTER version",
    "DROP COLUMN deep.a.element.b",
    "SET TBLPROPERTIES ('bucket' = '2', 'comment' = 'hello')",
    "UNSET TBLPROPERTIES ('write-only')",
    "DROP COLUMN key",
    "DROP COLUMN version",
    "RENAME COLUMN dt TO day",
    "ALTER COLUMN key TYPE BIGINT",
    "ALTER COLUMN n TYPE DATE",
    "ADD COLUMN _VALUE_KIND INT",
    "SET TBLPROPERTIES ('bucket' = '-1')",
    "SET TBLPROPERTIES ('merge-engine' = 'first-row')",
    "SET TBLPROPERTIES ('deletion-vectors.enabled' = 'true')",
    "SET TBLPROPERTIES ('snapshot.num-retained.max' = '1')",
]


def test_schema_changes_have_the_outcome_that_javas_own_catalog_gives(spark, maintd, serve):
    ours, _ = serve()
    javas = type(ours).planned(spark, maintd)

    def outcome(table, change):
        try:
            table.alter(change)
        except SparkError:
            return "refused"
        folder = Path(spark.paimon_table(str(table)).location().toUri().getPath())
        schemas = [json.loads(file.read_text()) for file in folder.glob("schema/schema-*")]
        return max(schemas, key=lambda schema: schema["id"]) | {"timeMillis": 0}

    for table in ours, javas:
        options = {"primary-key": "id,dt", "bucket": "1", "bucket-key": "id", "sequence.field": "seq"}
        table.create("id INT, dt STRING, seq INT, n INT NOT NULL, s STRUCT<x: INT>, list ARRAY<INT>", "dt", options)
        table.insert("(1, 'a', 1, 7, struct(3), array(4))")
    refused = 0
    for change in CHANGES:
        expected = outcome(javas, change)
        assert outcome(ours, change) == expected, change
        refused += expected == "refused"
    assert refused == 10
    assert ours.rows() == javas.rows()


def test_pypaimon_creates_writes_and_reads(maintd, serve):
    table, options = serve()
    catalog = CatalogFactory.create(options)
    columns = pa.schema(
        [("id", pa.int32()), ("tags", pa.list_(pa.string())), ("map", pa.map_(pa.string(), pa.int32()))]
    )
    catalog.create_table("db.t", Schema.from_pyarrow_schema(columns), False)

    def write(id):
        builder = catalog.get_table("db.t").new_batch_write_builder()
        writer = builder.new_write()
        writer.write_arrow(pa.Table.from_pylist([{"id": id, "tags": ["a"], "map": [("k", id)]}], columns))
        builder.new_commit().commit(writer.prepare_commit())

    write(1)
    table.insert("(2, array('a'), map('k', 2))")
    write(3)
    assert_totals_are_exact(table)
    assert maintd("compact", table, "--full")["files_added"] >= 1
    write(4)
    builder = catalog.get_table("db.t").new_read_builder()
    expected = [(id, ("a",), (("k", id),)) for id in (1, 2, 3, 4)]
    assert arrow_rows(builder.new_read().to_arrow(builder.new_scan().plan().splits())) == expected
    assert table.rows() == expected


@pytest.mark.parametrize("kind", ["sqlite", pytest.param("postgres", marks=pytest.mark.full)])
def test_concurrent_committers_on_s3_lose_nothing(spark, maintd, serve, bucket, kind, request):
    table, _ = serve(bucket, request.getfixturevalue("postgres") if kind == "postgres" else None)
    table.create("id INT", options={"commit.max-retries": "1000", "commit.max-retry-wait": "100ms"})
    appender = spark.load(Path(__file__).with_name("Appender.java"))
    writers = [appender.start(spark.paimon_table(str(table)), 4 * n, 4) for n in range(3)]
    compactions, finished = 0, False
    while not finished:
        finished = all(writer.isDone() for writer in writers)
        code, result = maintd.run("compact", table, "--full")
        assert code in (0, 3), result
        compactions += len(result.get("snapshot_ids", []))
    for writer in writers:
        writer.get()
    assert table.rows() == [(id,) for id in range(12)]
    assert compactions > 0
    assert len(maintd("snapshots", table)["snapshots"]) == 12 + compactions
    assert_totals_are_exact(table)


@pytest.mark.full
def test_registered_and_external_tables_keep_their_files(spark, maintd, serve):
    table, _ = serve()
    source = type(table).planned(spark, maintd).create("id INT")
    source.insert("(1)")
    spark.sql(f"CREATE TABLE {table} USING paimon LOCATION '{source.folder}'")
    table.alter("ADD COLUMN n INT")
    table.insert("(2, 2)")
    spark.sql(f"DROP TABLE {table}")
    assert source.rows() == [(1, None), (2, 2)]

    catalog = spark.session.sessionState().catalogManager().catalog(table.catalog.name).paimonCatalog()
    catalog.registerTable(spark.jvm.org.apache.paimon.catalog.Identifier.create("db", "t"), str(source.folder))
    assert maintd("snapshots", table)["snapshots"][-1]["num_files"] is None
    maintd("compact-manifests", table)
    table.insert("(3, 3)")
    assert_totals_are_exact(table)
    spark.sql(f"DROP NAMESPACE {table.catalog}.db CASCADE")
    assert source.rows() == [(1, None), (2, 2), (3, 3)]


def test_the_go_suite_passes_on_postgres(postgres, tmp_path):
    command = ["go", "test", "-tags", "servers", "-count", "1", "-v", "./host/internal/format/managedcatalog"]
    login = {f"MAINTD_TEST_POSTGRES_{key[5:].upper()}": value for key, value in postgres.login.items()}
    env = {**os.environ, "CGO_ENABLED": "0", "MAINTD_TEST_POSTGRES_URI": postgres.uri, **login}
    with Process(command, tmp_path, env, cwd=tools.ROOT) as process:
        assert process.wait(expect=None, timeout=1200) == 0, process.stdout + process.stderr
        assert "on PostgreSQL" in process.stdout


@pytest.mark.full
def test_flink_with_an_older_paimon_writes_around_a_compaction(maintd, serve, java):
    table, options = serve()
    more = "".join(f", '{key}' = '{value}'" for key, value in options.items() if key != "warehouse")
    flink = java.start(tools.INTEROP / "paimon/FlinkWriter.java", options["warehouse"], more, engine="flink")
    flink.send("CREATE TABLE db.t (id INT, v INT, PRIMARY KEY (id) NOT ENFORCED) WITH ('bucket' = '1')")
    flink.send("INSERT INTO db.t VALUES (1, 1), (2, 1)")
    flink.send("INSERT INTO db.t VALUES (2, 2)")
    flink.wait_for_line("done 3")
    assert maintd("compact", table, "--full")["files_removed"] == 2
    flink.send("INSERT INTO db.t VALUES (3, 3)")
    flink.send("SELECT * FROM db.t")
    flink.wait_for_line("done 5")
    assert len([line for line in flink.lines() if line.startswith("row ")]) == 3
    assert table.rows() == [(1, 1), (2, 2), (3, 3)]


@pytest.mark.full
def test_flink_lists_tables_views_and_functions(serve, java):
    _, options = serve()
    more = "".join(f", '{key}' = '{value}'" for key, value in options.items() if key != "warehouse")
    flink = java.start(tools.INTEROP / "paimon/FlinkWriter.java", options["warehouse"], more, engine="flink")
    for statement in ("USE db", "CREATE TABLE t (id INT)", "SHOW TABLES", "SHOW VIEWS", "SHOW USER FUNCTIONS"):
        flink.send(statement)
    flink.wait_for_line("done 5")
    assert [line for line in flink.lines() if line.startswith("row ")] == ["row +I[t]"]
