"""Java writes, maintd compacts, and Java goes on as if it had done so itself."""

import pytest

from paimon.helpers import Table

COLUMNS = """id INT NOT NULL, flag BOOLEAN, tiny TINYINT, small SMALLINT, big BIGINT, f FLOAT, d DOUBLE,
    d9 DECIMAL(9, 2), d18 DECIMAL(18, 4), d38 DECIMAL(38, 10), s STRING, bin BINARY, day DATE, ts TIMESTAMP,
    ntz TIMESTAMP_NTZ, list ARRAY<INT>, dict MAP<STRING, ARRAY<DOUBLE>>,
    nest STRUCT<a: INT, b: ARRAY<STRUCT<x: STRING, y: MAP<INT, STRING>>>>, part STRING"""

ROWS = """SELECT id, id % 2 = 0, id % 200 - 100, -id, id * 10000000000, id / 8,
    CASE id WHEN 17 THEN double('NaN') WHEN 0 THEN double('-0.0') ELSE id / 3 END,
    id / 7 - 5, -id * 1000003.0001, (id - 30) * 12345678901234567890.0123456789,
    IF(id % 5 = 0, NULL, 'a prefix longer than sixteen é😀 ' || id), unhex(repeat('ff', id % 20) || '01'),
    DATE '1969-12-01' + int(id), timestamp_micros(id * 1000001 - 30000000),
    TIMESTAMP_NTZ '2026-01-01 00:00:00.000001' + make_dt_interval(int(id)),
    CASE id % 3 WHEN 0 THEN NULL WHEN 1 THEN array() ELSE array(id, NULL) END,
    IF(id % 4 = 0, NULL, map('k' || id, array(id / 2, NULL), 'none', NULL)),
    IF(id % 7 = 0, NULL, struct(id, array(struct('x' || id, map(1, NULL, 2, 'two')), NULL))), 'p' || id % 2
    FROM range({}, {}, 1, 1)"""

FILTERS = [
    "id = 0 OR id >= 59",
    "s = 'a prefix longer than sixteen é😀 9'",
    "s IS NULL AND part = 'p1'",
    "d > 1e300",
    "d38 < -300000000000000000000 AND d9 <= -4.8 AND tiny < -98",
    "bin = unhex(repeat('ff', 19) || '01')",
    "ts < TIMESTAMP '1969-12-31 23:59:32' AND day < DATE '1969-12-03'",
    "ntz > TIMESTAMP_NTZ '2026-03-01 00:00:00' AND f >= 7.375",
    "nest IS NULL AND list IS NOT NULL",
]


@pytest.mark.parametrize(
    ("partitioned_by", "options", "units"),
    [("", {}, 1), ("part", {"bucket": "2", "bucket-key": "id"}, 4)],
    ids=["unaware", "bucketed"],
)
def test_java_reads_appends_and_expires_after_a_compaction(table, partitioned_by, options, units):
    table.create(COLUMNS, partitioned_by, options)
    for start in range(0, 60, 20):
        table.spark.sql(f"INSERT INTO {table} {ROWS.format(start, start + 20)}")
    clauses = ["", "VERSION AS OF 1", "VERSION AS OF 3", *(f"WHERE {condition}" for condition in FILTERS)]
    before = {clause: table.rows(clause) for clause in clauses}
    assert all(before.values())
    files = len(table.files())

    result = table.compact()

    assert (result["files_removed"], result["files_added"], result["rows_written"]) == (files, units, 60)
    assert result["snapshot_ids"] == ["4"]
    assert len(table.files()) == units
    assert {clause: table.rows(clause) for clause in clauses} == before
    assert table.rust_rows() == before[""]
    untouched = table.contents()
    assert table.compact()["snapshot_ids"] == []
    assert table.contents() == untouched

    table.spark.sql(f"INSERT INTO {table} {ROWS.format(60, 70)}")
    table.expire()
    assert table.rows("WHERE id < 60") == before[""]
    assert table.spark.value(f"SELECT count(*) FROM {table}") == 70
    assert len(list(table.folder.rglob("*.parquet"))) == len(table.files())


def test_files_of_older_schemas_are_read_by_field_id(table):
    table.create("id INT, a STRING, b STRING, gone INT, f FLOAT, n DECIMAL(5, 2), r STRUCT<x: INT, y: STRING, z: INT>")
    table.insert("(1, 'a1', 'b1', 11, 0.1, 1.25, struct(1, 'y1', 5))")
    for change in [
        "RENAME COLUMN a TO swap",
        "RENAME COLUMN b TO a",
        "RENAME COLUMN swap TO b",
        "DROP COLUMN gone",
        "ADD COLUMN gone INT",
        "ALTER COLUMN id TYPE BIGINT",
        "ALTER COLUMN f TYPE DOUBLE",
        "ALTER COLUMN n TYPE DECIMAL(25, 4)",
        "ALTER COLUMN n FIRST",
        "RENAME COLUMN r.y TO why",
        "DROP COLUMN r.z",
        "ADD COLUMN r.z INT",
        "ALTER COLUMN r.x TYPE BIGINT",
    ]:
        table.alter(change)
    table.insert("(2.5, 2, 'b2', 'a2', 0.2, struct(2, 'y2', 6), 22)")
    table.alter("ADD COLUMN late ARRAY<STRING>")
    before = table.rows()
    assert before[0][1:] == (1, "a1", "b1", 0.10000000149011612, (1, "y1", None), None, None)

    assert table.compact()["files_removed"] == 2

    assert table.rows() == before
    assert table.rust_rows() == before
    assert table.rows("WHERE gone IS NULL AND a = 'b1' AND n = 1.25") == before[:1]


def test_files_that_need_a_cast_are_merged_with_newer_ones(table):
    table.create("id INT, v INT")
    table.insert("(1, 1)", "(2, 2)")
    table.alter("ALTER COLUMN v TYPE STRING")
    table.insert("(3, 'three')", "(4, 'four')")
    before = table.rows()

    result = table.compact()

    assert result["files_removed"] == 4
    assert result["skipped"] == []
    assert table.rows() == before


def test_an_ordered_bucket_keeps_its_order_around_a_file_that_stays(table):
    table.create("id INT", options={"bucket": "1", "bucket-key": "id"})
    table.insert("(9), (3)", "(7), (1)")
    table.alter("SET TBLPROPERTIES ('file.format' = 'orc')")
    table.insert("(8)")
    table.alter("SET TBLPROPERTIES ('file.format' = 'parquet')")
    table.insert("(2), (6)", "(4)")
    before = table.spark.sql(f"SELECT id FROM {table}")

    result = table.compact()

    assert (result["files_removed"], result["files_added"]) == (4, 2)
    assert any("ORC" in skip["reason"] for skip in result["skipped"])
    table.insert("(5)")
    assert table.spark.sql(f"SELECT id FROM {table}") == [*before, (5,)]


def test_a_branch_is_compacted_alone(table):
    table.create("id INT")
    table.insert("(1)", "(2)")
    table.call("create_tag", "tag => 'start'")
    table.call("create_branch", "branch => 'side', tag => 'start'")
    side = table.system("branch_side")
    table.spark.sql(f"ALTER TABLE {side} ADD COLUMN extra INT")
    table.spark.sql(f"INSERT INTO {side} VALUES (3, 30)")

    assert table.compact("--branch", "side")["files_removed"] == 3

    assert table.spark.rows(f"SELECT * FROM {side}") == [(1, None), (2, None), (3, 30)]
    assert table.spark.value(f"SELECT count(*) FROM {table.system('branch_side$files')}") == 1
    assert len(table.files()) == 2
    assert table.rows() == table.rows("VERSION AS OF 'start'") == [(1,), (2,)]


def test_a_plan_of_an_older_snapshot_commits_over_merged_manifests_and_statistics(table):
    options = {"manifest.merge-min-count": "2", "manifest.sidecar.enabled": "true"}
    table.create("id INT", options={**options, "write.sequence-number-init-mode": "snapshot"})
    table.insert("(1)", "(2)", "(3)", "(4)", "(666)")
    table.spark.sql(f"ANALYZE TABLE {table} COMPUTE STATISTICS FOR ALL COLUMNS")

    assert table.compact("--snapshot", 4)["files_removed"] == 4

    parent, ours = table.snapshot(6), table.snapshot(7)
    assert ours["statistics"] == parent["statistics"]
    assert ours["properties"]["maintd.planner"]
    assert "sequence.generation.max-sequence-number" in ours["properties"]
    assert table.rows() == [(1,), (2,), (3,), (4,), (666,)]
    table.insert("(5)")
    table.call("compact_manifest")
    table.call("compact", "options => 'compaction.min.file-num=2'")
    table.expire()
    assert len(table.files()) == 1
    assert table.rows() == [(1,), (2,), (3,), (4,), (5,), (666,)]


def test_a_table_on_s3_is_compacted_only_with_consent(spark, maintd, bucket):
    table = Table.planned(spark, maintd, bucket).create("id INT, part STRING", "part")
    table.insert("(1, 'a:b'), (2, 'c d')", "(3, 'a:b'), (4, 'c d')")
    before, keys = table.rows(), bucket.keys()

    assert "allow_unlocked_commits" in table.compact(expect=4)["error"]["message"]
    assert bucket.keys() == keys

    maintd.add_catalog(table.catalog, allow_unlocked_commits=True)
    assert table.compact()["files_added"] == 2
    table.insert("(5, 'a:b')")
    table.expire()
    assert table.rows() == [*before, (5, "a:b")]
    assert sum(key.endswith(".parquet") for key in bucket.keys()) == 3


def test_compactions_that_start_together_on_s3_all_land(spark, maintd, bucket):
    table = Table.planned(spark, maintd, bucket, allow_unlocked_commits=True).create("id INT, p INT", "p")
    table.insert("(1, 0), (2, 1), (3, 2), (4, 3)", "(5, 0), (6, 1), (7, 2), (8, 3)")
    before = table.rows()

    jobs = [maintd.start("compact", table, "--snapshot", 2, "--partitions", f"p={p}", "--full") for p in range(4)]
    for job in jobs:
        job.wait()

    assert spark.value(f"SELECT max(snapshot_id) FROM {table.system('snapshots')}") == 6
    assert len(table.files()) == 4
    assert table.rows() == before


def test_fields_inside_lists_and_maps_evolve_and_timestamps_widen(table):
    table.create("l ARRAY<STRUCT<a: INT, b: INT>>, m MAP<INT, STRUCT<a: INT>>, c CHAR(3), ts TIMESTAMP_NTZ")
    values = "(array(struct(1, 2), NULL), map(1, struct(3), 2, NULL), 'x', TIMESTAMP_NTZ '1969-12-31 23:59:59.000001')"
    table.insert(values, "(NULL, map(), NULL, NULL)")
    for change in [
        "DROP COLUMN l.element.a",
        "RENAME COLUMN l.element.b TO a",
        "ALTER COLUMN l.element.a TYPE BIGINT",
        "ADD COLUMN m.value.b STRING",
        "ALTER COLUMN c TYPE STRING",
    ]:
        table.alter(change)
    paimon = table.spark.jvm.org.apache.paimon
    to_nanos = paimon.schema.SchemaChange.updateColumnType("ts", paimon.types.DataTypes.TIMESTAMP(9))
    table.spark.paimon_table(str(table)).schemaManager().commitChanges([to_nanos])
    before = table.rows()
    assert before[1][:2] == (((2,), None), ((1, (3, None)), (2, None)))

    assert table.compact()["files_removed"] == 2

    assert table.rows() == before


def test_an_ordered_bucket_keeps_its_order_across_several_outputs(table):
    table.create("id BIGINT, noise STRING", options={"bucket": "1", "bucket-key": "id", "target-file-size": "256 kb"})
    for start in range(48_000, 0, -6_000):
        table.spark.sql(f"INSERT INTO {table} SELECT id, md5(string(id)) FROM range({start}, {start + 6_000}, 1, 1)")
    before = table.spark.sql(f"SELECT id FROM {table}")

    result = table.compact()

    assert 1 < result["files_added"] < result["files_removed"]
    table.insert("(0, 'last')")
    assert table.spark.sql(f"SELECT id FROM {table}") == [*before, (0,)]
