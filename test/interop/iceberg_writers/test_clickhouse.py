"""Tables that ClickHouse wrote are maintained, and ClickHouse and Java go on with them."""

import pytest

from iceberg_cleanup.helpers import Cleaned
from iceberg_writers import jobs, metadata

pytestmark = pytest.mark.full

COLUMNS = "id Int64, p String, day Date32, n Nullable(Int32), old Nullable(String), tags Array(Nullable(String))"
READ = "SELECT id, p, n, note FROM"


def insert(first, rest):
    return f"INSERT INTO t SELECT number + {first}, toString(number % 2), '2026-01-02', number, {rest} FROM numbers(4)"


@pytest.mark.parametrize("maintain", [jobs.by_commands, jobs.by_daemon])
@pytest.mark.parametrize(
    ("version", "partitioning"),
    [(1, "p"), (2, ""), (2, "p, toYearNumSinceEpoch(day)"), (3, "p")],
)
def test_a_table_that_clickhouse_wrote(spark, maintd, clickhouse, duckdb, version, partitioning, maintain):
    t = Cleaned(None, spark, maintd, spark.iceberg_catalog())
    engine = f"ENGINE = IcebergLocal('{t.location}/')"
    partition_by = f"PARTITION BY ({partitioning})" if partitioning else ""
    mutations = ["ALTER TABLE t DELETE WHERE id IN (1, 12)", "ALTER TABLE t UPDATE n = 50 WHERE id = 22"]
    written = clickhouse(
        f"CREATE TABLE t ({COLUMNS}) {engine} {partition_by} SETTINGS iceberg_format_version = {version}",
        *(insert(10 * n, "'x', ['a', NULL]") for n in range(6)),
        "ALTER TABLE t DROP COLUMN old",
        "ALTER TABLE t ADD COLUMN note Nullable(String)",
        "ALTER TABLE t MODIFY COLUMN n Nullable(Int64)",
        *(insert(10 * n, "[], 'new'") for n in range(6, 8)),
        *(mutations if version == 2 else []),
        f"{READ} t",
    )
    assert len(written) == (30 if version == 2 else 32)
    assert spark.rows(f"{READ} {t.name}") == written

    maintain(t)

    attach = f"CREATE TABLE t {engine}"
    assert clickhouse(attach, f"{READ} t") == written
    assert clickhouse(attach, f"{READ} t WHERE p = '1' AND id < 30") == [
        r for r in written if r[1] == "1" and r[0] < 30
    ]
    assert duckdb(f"{READ} iceberg_scan('{metadata.current_file(t)}')") == written

    deletion = ["ALTER TABLE t DELETE WHERE id = 2"] if version == 2 else []
    extended = clickhouse(attach, insert(100, "[], 'later'"), *deletion, f"{READ} t")
    assert len(extended) == len(written) + 4 - len(deletion)
    assert spark.rows(f"{READ} {t.name}") == extended
    assert t.merge()["files_removed"] > 0
    t.sql("INSERT INTO {t} SELECT * FROM {t} WHERE id = 3")
    assert maintd("check", t.name, "--deep")["damage"] == []
    assert clickhouse(attach, f"{READ} t") == spark.rows(f"{READ} {t.name}") == sorted([*extended, (3, "1", 3, None)])


def test_java_reads_clickhouses_buckets_once_they_are_compacted(spark, maintd, clickhouse):
    """ClickHouse stores a bucket's number as a long, which Java refuses."""
    t = Cleaned(None, spark, maintd, spark.iceberg_catalog())
    engine = f"ENGINE = IcebergLocal('{t.location}/')"
    create = f"CREATE TABLE t ({COLUMNS}) {engine} PARTITION BY (icebergBucket(2, id))"
    written = clickhouse(create, *(insert(10 * n, "'x', []") for n in range(6)), "SELECT id, n FROM t")

    assert t.merge()["files_added"] == 2

    assert clickhouse(f"CREATE TABLE t {engine}", "SELECT id, n FROM t") == written
    assert spark.rows(f"SELECT id, n FROM {t.name}") == written
    assert spark.rows(f"SELECT id, n FROM {t.name} WHERE id = 13") == [(13, 3)]


@pytest.mark.parametrize("maintain", [jobs.by_commands, jobs.by_daemon])
@pytest.mark.parametrize("optimize", ["OPTIMIZE TABLE t", "OPTIMIZE TABLE t MANIFEST"])
def test_a_table_that_clickhouse_optimized(spark, maintd, clickhouse, optimize, maintain):
    """The first statement counts added files as existing, and empties the spec while manifests keep its field."""
    t = Cleaned(None, spark, maintd, spark.iceberg_catalog())
    engine = f"ENGINE = IcebergLocal('{t.location}/')"
    written = clickhouse(
        "SET allow_experimental_iceberg_compaction = 1, iceberg_manifest_min_count_to_compact = 2",
        f"CREATE TABLE t ({COLUMNS}) {engine} PARTITION BY p",
        *(insert(10 * n, "'x', []") for n in range(6)),
        "ALTER TABLE t DELETE WHERE id = 1",
        optimize,
        insert(100, "'y', []"),
        "SELECT id, p, n FROM t",
    )
    assert spark.rows(f"SELECT id, p, n FROM {t.name}") == written

    maintain(t)

    assert clickhouse(f"CREATE TABLE t {engine}", "SELECT id, p, n FROM t") == written
