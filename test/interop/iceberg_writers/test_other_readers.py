"""ClickHouse and DuckDB, which share no code with Java or maintd, read what maintd commits."""

import pytest

from iceberg_writers import metadata

pytestmark = pytest.mark.full

COLUMNS = "id BIGINT, p STRING, price DECIMAL(20,2), day DATE, tags ARRAY<STRING>, point STRUCT<x: DOUBLE>"
FILTERS = ("", "WHERE p = 'p1'", "WHERE id >= 5900")


def insert(spark, name):
    day = "date_add('2026-01-01', CAST(id % 9 AS INT))"
    values = f"id, concat('p', id % 2), id / 4, {day}, array(string(id)), struct(id / 2)"
    for first in range(0, 6000, 1000):
        spark.sql(f"INSERT INTO {name} SELECT {values} FROM range({first}, {first + 1000}, 1, 1)")


def select(source, where, first_tag="tags[1]"):
    columns = f"id, p, CAST(price * 100 AS BIGINT), CAST(day AS VARCHAR(10)), {first_tag}, point.x"
    return f"SELECT {columns} FROM {source} {where}"


@pytest.mark.parametrize("version", [2, 3])
def test_iceberg_outputs(create, spark, maintd, clickhouse, duckdb, version):
    properties = {"format-version": version, "write.delete.mode": "merge-on-read"}
    t = create(properties, definition=f"{COLUMNS} PARTITIONED BY p")
    insert(spark, t.name)
    t.sql("DELETE FROM {t} WHERE id % 7 = 0")
    expected = {where: spark.rows(select(t.name, where, "tags[0]")) for where in FILTERS}

    def check_readers():
        for where, rows in expected.items():
            assert clickhouse(select(f"icebergLocal('{t.location}/')", where)) == rows, where
            assert duckdb(select(f"iceberg_scan('{metadata.current_file(t)}')", where)) == rows, where

    assert maintd("compact-manifests", t.name)["manifests_removed"] > 0
    assert maintd("compact", t.name, "--where", "p = 'p0'")["files_removed"] == 6
    check_readers()  # with one partition's deletes applied, and the other's in manifests that maintd wrote

    assert maintd("compact", t.name, "--sort", "day")["files_removed"] >= 6
    maintd("analyze", t.name)
    t.expire_to_one()
    check_readers()


def test_paimon_outputs(spark, maintd, clickhouse):
    catalog = spark.paimon_catalog()
    name = catalog.table("t")
    maintd.add_catalog(catalog)
    spark.sql(f"CREATE TABLE {name} ({COLUMNS}) USING paimon PARTITIONED BY (p) TBLPROPERTIES ('write-only' = 'true')")
    insert(spark, name)
    expected = {where: spark.rows(select(name, where, "tags[0]")) for where in FILTERS}

    assert maintd("compact", name)["files_removed"] == 12

    for where, rows in expected.items():
        assert clickhouse(select(f"paimonLocal('{catalog.location('t')}/')", where)) == rows, where
