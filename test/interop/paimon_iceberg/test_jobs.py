"""After each kind of job, Iceberg readers see what they see after Java's, and Java's next commit builds on ours."""

import pytest

from paimon_iceberg.helpers import KEYED, STORAGE, VECTORS, Exported

full = pytest.mark.full
PLACES = [
    pytest.param({STORAGE: "hadoop-catalog"}, id="hadoop-catalog"),
    pytest.param({"metadata.iceberg.format-version": "3"}, id="version-3", marks=full),
    pytest.param({"metadata.iceberg.storage-location": "catalog-location"}, id="beside-the-table", marks=full),
    pytest.param(
        {STORAGE: "hadoop-catalog", "metadata.iceberg.storage-location": "table-location"}, id="in-it", marks=full
    ),
    pytest.param({"metadata.iceberg.manifest-legacy-version": "true"}, id="legacy-lists", marks=full),
]
FILE_FACTS = "partition, record_count, null_value_counts, lower_bounds, upper_bounds"


def java_compacts(table: Exported) -> None:
    table.call("compact", "options => 'compaction.min.file-num=2'")


@pytest.mark.parametrize("options", PLACES)
def test_an_append_table_is_published_as_java_publishes_it(table, twin, options):
    for t in (table, twin):
        t.create("id INT, v STRING, p STRING", "p", options)
        t.insert("(1, 'a', 'x'), (2, 'b', 'y:z'), (3, 'c', NULL)", "(4, NULL, 'x'), (5, 'e', NULL)")
    uuid, _ = table.history()
    table.call("create_tag", "tag => 'early', snapshot => 1")

    table.compact()
    java_compacts(twin)

    assert table.iceberg_rows() == twin.iceberg_rows() == table.python_rows() == table.rows()
    assert table.iceberg_rows(FILE_FACTS, part="#files") == twin.iceberg_rows(FILE_FACTS, part="#files")
    ours, javas = (t.metadata()["snapshots"][-1]["summary"] for t in (table, twin))
    for key in ("operation", "added-data-files", "deleted-records", "total-records", "changed-partition-count"):
        assert ours[key] == javas[key], key
    assert table.versions() == twin.versions() == [3]

    table.maintd("analyze", table)
    assert table.maintd("compact-manifests", table)["snapshot_ids"] == [str(table.hint())] == ["5"]
    assert table.iceberg_rows("id", at="early") == [(1,), (2,), (3,)]
    # To remove our files, Java must read our manifests and find its own spelling of their paths.
    table.spark.sql(f"DELETE FROM {table} WHERE id IN (1, 5)")
    table.check_published(uuid)
    assert table.unused_manifests() == set()


@full
def test_a_primary_key_table_shows_its_last_full_compaction(table, twin):
    def both(*statements: str) -> None:
        for t in (table, twin):
            for statement in statements:
                t.spark.sql(statement.format(t))
        table.maintd("compact", table, "--full")
        twin.call("compact")

    for t in (table, twin):
        t.create("id INT, v STRING", options=KEYED)
    both("INSERT INTO {} VALUES (1, 'a'), (2, 'b')", "INSERT INTO {} VALUES (2, 'c'), (3, 'd')")
    assert table.iceberg_rows() == twin.iceberg_rows() == table.python_rows() == [(1, "a"), (2, "c"), (3, "d")]
    uuid, _ = table.history()

    both("DELETE FROM {} WHERE id = 1")
    assert table.iceberg_rows() == twin.iceberg_rows() == [(2, "c"), (3, "d")]

    table.insert("(3, 'e')")
    table.call("compact")
    table.check_published(uuid)


@full
def test_a_merge_below_the_top_level_stays_hidden(table):
    table.create("id INT, v STRING", options=KEYED | {"num-sorted-run.compaction-trigger": "3"})
    table.spark.sql(f"INSERT INTO {table} SELECT id, sha2(CAST(id AS STRING), 256) FROM range(0, 5000, 1, 1)")
    table.maintd("compact", table, "--full")  # This only moves the file up.
    before = table.iceberg_rows()
    assert len(before) == 5000
    table.insert(*(f"({id}, 'new')" for id in range(4)))

    table.maintd("compact", table)

    assert table.files("level") == [(2,), (3,)]
    assert table.hint() == table.head()
    assert table.iceberg_rows() == before


@pytest.mark.parametrize(
    "more", [{}, pytest.param({"changelog-producer": "lookup"}, marks=full)], ids=["plain", "lookup"]
)
def test_deletion_vectors_of_a_primary_key_table(table, twin, more):
    for t in (table, twin):
        t.create("id INT, v STRING", options=KEYED | VECTORS | more)
        t.spark.sql(f"INSERT INTO {t} SELECT id, sha2(CAST(id AS STRING), 256) FROM range(0, 2000, 1, 1)")
    uuid, _ = table.history()
    table.maintd("compact", table)
    twin.call("compact")
    for t in (table, twin):
        t.insert("(1, 'new'), (2000, 'new')")
        t.spark.sql(f"DELETE FROM {t} WHERE id = 2")

    table.maintd("compact", table)
    twin.call("compact", "compact_strategy => 'minor'")

    assert table.iceberg_rows("record_count", part="#delete_files") == [(2,)]
    assert table.iceberg_rows() == twin.iceberg_rows() == table.rows()
    assert table.iceberg_rows("id", "WHERE v = 'new' OR id = 2") == [(1,), (2000,)]

    table.insert("(3, 'newer')")
    table.call("compact", "compact_strategy => 'minor'")
    table.check_published(uuid)
    table.maintd("compact", table, "--full")
    assert table.iceberg_rows("file_path", part="#delete_files") == []
    table.check_published(uuid)


@full
@pytest.mark.parametrize("where", ["inside", "external"])
def test_deletion_vectors_of_an_append_table(table, tmp_path, where):
    external = {"data-file.external-paths": f"file://{tmp_path}", "data-file.external-paths.strategy": "round-robin"}
    table.create("id INT, p INT", "p", VECTORS | (external if where == "external" else {}))
    table.insert("(1, 0), (2, 0), (3, 1), (4, 1), (5, 1)", "(6, 0)")
    table.spark.sql(f"DELETE FROM {table} WHERE id IN (1, 3)")
    uuid, _ = table.history()
    before = table.row_ids()

    table.compact("--where", "p = 0")

    assert table.iceberg_rows("id") == [(2,), (4,), (5,), (6,)]
    assert table.iceberg_rows("record_count", part="#delete_files") == [(1,)]
    after = table.row_ids()
    assert (after[4], after[5]) == (before[4], before[5])
    assert len(set(after.values())) == 4
    if where == "external":  # Java's own vectors name such a file by a path inside the table.
        table.spark.sql(f"DELETE FROM {table} WHERE p = 0")
    else:
        table.spark.sql(f"DELETE FROM {table} WHERE id IN (2, 4)")
    table.check_published(uuid)


@full
@pytest.mark.parametrize("partitioned_by", ["b, tiny, day, amount", "big, text, local"])
def test_every_type_and_a_changed_schema(table, twin, partitioned_by):
    columns = """id INT NOT NULL COMMENT 'the key', b BOOLEAN, tiny TINYINT, small SMALLINT, big BIGINT, f FLOAT,
        d DOUBLE, amount DECIMAL(20, 2), day DATE, instant TIMESTAMP, local TIMESTAMP_NTZ, text STRING, raw BINARY,
        list ARRAY<ARRAY<INT>>, pairs MAP<STRING, ARRAY<INT>>, nested STRUCT<a: INT COMMENT 'inner', l: ARRAY<INT>>"""
    row = """({0}, true, -3, {0}, -7, {0}.5, -{0}.25, -12.34, DATE '2026-01-02',
        TIMESTAMP '2026-01-0{0} 03:04:05.678901', TIMESTAMP_NTZ '2026-01-02 03:04:05.678901',
        'é', X'0{0}FF', array(array({0})), map('k', array({0})),
        named_struct('a', {0}, 'l', array(1)){1})"""
    for t in (table, twin):
        t.create(columns, partitioned_by)
        t.insert(row.format(1, ""), row.format(2, ""))
        t.alter("RENAME COLUMN small TO little")
        t.alter("ADD COLUMN extra MAP<INT, STRUCT<x: INT>> COMMENT ''")
    uuid, _ = table.history()

    table.compact()
    java_compacts(twin)

    for key in ("schemas", "current-schema-id", "last-column-id", "partition-specs", "sort-orders", "properties"):
        assert table.metadata()[key] == twin.metadata()[key], key
    assert table.iceberg_rows() == twin.iceberg_rows() == table.rows()
    bounds = "partition, record_count, map_filter(lower_bounds, (id, _) -> id < 12), upper_bounds[9]"
    assert table.iceberg_rows(bounds, part="#files") == twin.iceberg_rows(bounds, part="#files")
    assert table.iceberg_rows("id", "WHERE little = 2 AND tiny = -3 AND amount < 0 AND big = -7") == [(2,)]

    table.insert(row.format(3, ", NULL"))
    java_compacts(table)
    table.check_published(uuid)
    table.insert(row.format(4, ", NULL"))
    table.compact()
    table.check_published(uuid)


@full
def test_expired_partitions_and_lost_files_leave_the_export(table):
    for_python = {"metadata.iceberg.manifest-compression": "deflate"}  # PyIceberg lacks Snappy.
    table.create("id INT, day STRING", "day", {"partition.expiration-time": "7 d"} | for_python)
    table.insert("(1, '2020-01-01'), (2, '2999-01-01')", "(3, '2999-01-02')", "(4, '2999-01-03')")
    uuid, _ = table.history()

    assert table.maintd("expire-partitions", table)["partitions_dropped"] == 1
    assert table.python_rows() == [(2, "2999-01-01"), (3, "2999-01-02"), (4, "2999-01-03")]
    assert table.metadata()["snapshots"][-1]["summary"]["operation"] == "overwrite"

    next(table.folder.glob("day=2999-01-02/*/*.parquet")).unlink()
    table.maintd("check", table, "--drop-missing")
    assert table.iceberg_rows("id") == [(2,), (4,)]

    # A lost manifest takes its files along, though no delta says so.
    manifests = table.spark.paimon_table(str(table)).store().manifestListFactory().create()
    [manifest] = manifests.read(table.snapshot(3)["deltaManifestList"])
    (table.folder / "manifest" / manifest.fileName()).unlink()
    table.maintd("check", table, "--drop-missing")
    assert table.iceberg_rows("id") == [(2,)]

    table.insert("(5, '2999-01-01')")
    table.check_published(uuid)


@full
def test_the_export_expires_as_javas_does_and_outlives_clean_ups(table, twin):
    kept = {"snapshot.num-retained.min": "2", "snapshot.num-retained.max": "2"}
    for t in (table, twin):
        t.create("id INT", options=kept | {"metadata.iceberg.previous-versions-max": "1"})
    for id in (0, 2):
        for t in (table, twin):
            t.insert(f"({id})", f"({id + 1})")
        table.compact()
        java_compacts(twin)

    # What the writer's last version retains is left to the writer.
    assert table.history()[1] == [4, 5, 6]
    assert table.unused_manifests() == set()
    for t in (table, twin):
        t.insert("(4)")
    assert table.history()[1] == twin.history()[1] == [6, 7]
    assert table.versions() == twin.versions() == [6, 7]
    assert table.unused_manifests() == set()

    export = {path: path.read_bytes() for path in table.metadata_dir.iterdir()}
    assert table.maintd("expire", table, "--retain-last", "1", "--older-than", "0s")["snapshots_expired"] > 0
    table.maintd("orphans", table, "--older-than", "0s", "--force")
    assert {path: path.read_bytes() for path in table.metadata_dir.iterdir()} == export
    assert table.iceberg_rows(at=6) == [(0,), (1,), (2,), (3,)]
    assert table.iceberg_rows() == [(0,), (1,), (2,), (3,), (4,)]


@full
def test_tags_that_maintd_creates_removes_and_restores(table):
    table.create("id INT")
    table.insert("(1)", "(2)")
    table.call("create_tag", "tag => 'brief', snapshot => 1, time_retained => '1 ms'")
    assert table.iceberg_rows(at="brief") == [(1,)]
    table.alter("SET TBLPROPERTIES ('tag.automatic-creation' = 'process-time')")

    run = table.maintd("tags", table)

    [created] = (tag["name"] for tag in run["created"])
    assert set(table.metadata()["refs"]) == {created}
    assert table.iceberg_rows(at=created) == table.rows(f"VERSION AS OF '{created}'")
    table.maintd("restore", table, "--run", run["run_id"])
    ours = table.metadata()["refs"]
    assert set(ours) == {created, "brief"}
    table.insert("(3)")
    assert table.metadata()["refs"] == ours


@full
def test_a_branch_is_not_published(table):
    table.create("id INT")
    table.insert("(1)", "(2)")
    table.call("create_tag", "tag => 'base', snapshot => 2")
    table.call("create_branch", "branch => 'b', tag => 'base'")
    before = table.metadata()

    assert table.compact("--branch", "b")["files_added"] == 1

    assert (table.versions(), table.metadata()) == ([2], before)
