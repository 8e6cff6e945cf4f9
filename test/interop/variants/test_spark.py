"""Tables that Spark shreds stay shredded through every kind of compaction, and Spark goes on using them."""

import json

import pytest

from daemon.helpers import Daemon
from default_rule.watch import look
from variants.helpers import ASKS_FOR_SHREDDING, Table

ROWS = 20
FORMATS = ["iceberg", "paimon"]
KEYED = {"primary-key": "id", "bucket": 1}
EVOLVING = {"row-tracking.enabled": "true", "data-evolution.enabled": "true"}


def row_of(**fields) -> dict:
    return {"type": "ROW", "fields": [{"name": name, "type": type} for name, type in fields.items()]}


DECLARED = row_of(
    v=row_of(n="BIGINT", user=row_of(name="STRING"), tags={"type": "ARRAY", "element": "STRING"}, absent="DOUBLE")
)


def create(spark, maintd, format: str, options: dict | None = None) -> Table:
    return Table(spark, maintd, format, "id INT, v VARIANT, note STRING", ASKS_FOR_SHREDDING[format] | (options or {}))


def insert(table: Table, first: int, extra: str = "x") -> None:
    """Writes one file, which has a field of its own."""

    def row(id: int) -> str:
        document = {"n": id % 100, "user": {"name": f"u{id % 3}"}, "tags": ["t"] * (1 + id % 3), extra: 1.5}
        return f"({id}, parse_json('{json.dumps(document)}'), '{extra}')"

    rows = [row(id) for id in range(first, first + ROWS - 1)] + [f"({first + ROWS - 1}, NULL, NULL)"]
    table.spark.sql(f"INSERT INTO {table.name} SELECT /*+ COALESCE(1) */ * FROM VALUES {', '.join(rows)}")


def answers(table: Table) -> list:
    name = "variant_get(v, '$.user.name', 'string')"
    results = [
        table.spark.rows(f"SELECT id, note, to_json(v), schema_of_variant(v) FROM {table.name}"),
        table.spark.rows(
            f"SELECT id, variant_get(v, '$.tags[0]', 'string') FROM {table.name} "
            f"WHERE {name} = 'u1' AND variant_get(v, '$.n', 'int') > 5"
        ),
        table.spark.rows(f"SELECT id FROM {table.name} WHERE v IS NULL"),
    ]
    assert all(results)
    return results


def assert_all_typed(table: Table, *more: str) -> None:
    """Every variant has its n and its user's name in a typed column."""
    variants = table.spark.value(f"SELECT count(v) FROM {table.name}")
    [file] = table.files()
    counts = table.typed_values(file)
    assert (counts["v.n"], counts["v.user.name"]) == (variants, variants)
    assert all(counts[name] > 0 for name in ["v.tags[]", *more])


def compact_with_spark(table: Table) -> None:
    if table.format == "paimon":
        table.spark.sql(f"CALL {table.catalog}.sys.compact(table => 'db.t', options => 'compaction.min.file-num=2')")
    else:
        options = "map('rewrite-all', 'true')"
        table.spark.sql(f"CALL {table.catalog}.system.rewrite_data_files(table => 'db.t', options => {options})")


@pytest.mark.parametrize("format", FORMATS)
def test_inferred_layouts_are_united_and_deleted_rows_go(spark, maintd, format):
    deletes = {"iceberg": {"write.delete.mode": "merge-on-read"}, "paimon": {"deletion-vectors.enabled": "true"}}
    table = create(spark, maintd, format, deletes[format])
    for n, extra in enumerate("xyx"):
        insert(table, n * ROWS, extra)
    spark.set("spark.sql.iceberg.vectorization.enabled", "false")  # That reader fails on Spark's own shredded files.
    spark.sql(f"DELETE FROM {table.name} WHERE id % 7 = 2")
    before = answers(table)
    assert maintd("check", table.name, "--deep")["damage"] == []

    table.compact()
    assert answers(table) == before
    assert_all_typed(table, "v.x", "v.y")
    assert maintd("check", table.name, "--deep")["damage"] == []
    maintd("analyze", table.name)

    insert(table, 3 * ROWS)
    before = answers(table)
    compact_with_spark(table)
    assert len(table.files()) == 1
    assert answers(table) == before


@pytest.mark.full
@pytest.mark.parametrize("format", FORMATS)
def test_the_daemon_keeps_the_shredding_under_a_default_rule(spark, maintd, format):
    table = create(spark, maintd, format)
    for n in range(21):  # So many appends count as a stream, for which the daemon does not wait.
        insert(table, n * ROWS, "xy"[n % 2])
    before = answers(table)

    maintd.config["rules"] = [{"tables": "*"}]
    daemon = Daemon(maintd)
    assert look(daemon, table.name)["state"] == "healthy"

    assert answers(table) == before
    assert_all_typed(table, "v.x", "v.y")
    assert [job for job in daemon.jobs() if job["state"] == "failed"] == []


@pytest.mark.parametrize("option", ["variant.shreddingSchema", "parquet.variant.shreddingSchema"])
def test_paimon_outputs_are_shredded_as_declared_whatever_the_inputs(spark, maintd, option):
    table = create(spark, maintd, "paimon", {"variant.inferShreddingSchema": "false"})
    insert(table, 0)
    spark.sql(f"ALTER TABLE {table.name} SET TBLPROPERTIES ('{option}' = '{json.dumps(DECLARED)}')")
    insert(table, ROWS)
    before = answers(table)

    table.compact()
    assert answers(table) == before
    assert_all_typed(table)
    assert set(table.typed_values(table.files()[0])) == {"v.n", "v.user.name", "v.tags[]", "v.absent"}


def test_paimon_timestamps_in_milliseconds_are_left_alone_because_java_misreads_them(spark, maintd):
    options = {"variant.shreddingSchema": json.dumps(row_of(v="TIMESTAMP(3)")), "variant.inferShreddingSchema": "false"}
    table = create(spark, maintd, "paimon", options)
    for id in range(2):
        spark.sql(f"INSERT INTO {table.name} SELECT {id}, CAST(TIMESTAMP_NTZ '2026-01-02 03:04:05' AS VARIANT), ''")
    query = f"SELECT to_json(v) FROM {table.name}"
    assert {text[:5] for (text,) in spark.rows(query)} == {'"1970'}
    spark.sql(f"ALTER TABLE {table.name} UNSET TBLPROPERTIES ('variant.shreddingSchema')")
    files = set(table.files())

    _, result = maintd.run("compact", table.name, "--full")

    assert "declare TIMESTAMP(6)" in json.dumps(result)
    assert set(table.files()) == files


def test_spark_reads_shredded_outputs_after_the_iceberg_table_stops_shredding(spark, maintd):
    table = create(spark, maintd, "iceberg")
    insert(table, 0)
    insert(table, ROWS)
    before = answers(table)

    table.compact()
    assert_all_typed(table)
    spark.sql(f"ALTER TABLE {table.name} UNSET TBLPROPERTIES ('write.parquet.shred-variants')")
    assert answers(table) == before


@pytest.mark.full
@pytest.mark.parametrize(
    "options",
    [
        {"changelog-producer": "lookup"},
        {"changelog-producer": "full-compaction"},
        {"changelog-producer": "lookup", "merge-engine": "partial-update"},
        {"changelog-producer": "lookup", "merge-engine": "aggregation"},
    ],
    ids=lambda options: "-".join(options.values()),
)
def test_paimon_changelogs_have_the_old_and_the_new_variants(spark, maintd, options):
    table = create(spark, maintd, "paimon", KEYED | options)
    query = "SELECT id, to_json(v) FROM {}"
    insert(table, 0, "x")
    insert(table, ROWS, "x")
    table.compact()
    old = dict(spark.rows(query.format(table.name)))
    insert(table, ROWS // 2, "y")
    new = dict(spark.rows(query.format(table.name)))

    maintd("compact", table.name, *(["--full"] if options["changelog-producer"] != "lookup" else []))

    assert dict(spark.rows(query.format(table.name))) == new
    assert all(table.typed_values(file)["v.n"] > 0 for file in table.files())
    last = spark.value(f"SELECT max(snapshot_id) FROM {table.system('snapshots')}")
    spark.set("spark.paimon.incremental-between-scan-mode", "changelog")
    spark.set("spark.paimon.incremental-between", f"{last - 1},{last}")
    changed = range(ROWS // 2, ROWS // 2 + ROWS)
    expected = {("-U", id, old[id]) for id in changed} | {("+U", id, new[id]) for id in changed}
    assert set(spark.rows(f"SELECT rowkind, id, to_json(v) FROM {table.system('audit_log')}")) == expected


@pytest.mark.full
def test_paimon_data_evolution_joins_a_shredded_column_with_the_others(spark, maintd):
    table = create(spark, maintd, "paimon", EVOLVING)
    insert(table, 0)
    insert(table, ROWS)
    document = """concat('{"n":', id, ',"user":{"name":"u1"},"tags":["new"],"z":true}')"""
    spark.sql(
        f"MERGE INTO {table.name} t USING (SELECT CAST(id AS INT) id, parse_json({document}) v FROM range(10)) s "
        "ON t.id = s.id WHEN MATCHED THEN UPDATE SET t.v = s.v"
    )
    before = answers(table)

    table.compact()
    assert answers(table) == before
    assert_all_typed(table, "v.z")
