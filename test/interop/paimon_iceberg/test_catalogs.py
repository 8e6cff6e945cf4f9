"""An object store, the managed catalog and the Hive Metastore."""

import uuid

import pytest

from managed_catalog.conftest import serve  # noqa: F401
from paimon_iceberg.helpers import STORAGE, Exported

pytestmark = pytest.mark.full


def test_on_an_object_store(spark, maintd, bucket):
    table = Exported.planned(spark, maintd, bucket, allow_unlocked_commits=True)
    table.create("id INT", options={STORAGE: "hadoop-catalog"}).insert("(1)", "(2)")
    table_uuid, _ = table.history()

    table.compact()

    table.check_published(table_uuid)
    spark.sql(f"DELETE FROM {table} WHERE id = 1")
    table.check_published(table_uuid)


def test_in_the_managed_catalog(spark, maintd, serve):  # noqa: F811
    table = Exported(spark, maintd, serve()[0].catalog).create("id INT")
    table.mirror = spark.paimon_table(str(table)).location().toString()
    table.insert("(1)", "(2)")
    table_uuid, _ = table.history()

    table.compact()

    table.check_published(table_uuid)
    spark.sql(f"DELETE FROM {table} WHERE id = 1")
    table.check_published(table_uuid)


def test_the_metastore_follows_our_commits(table, spark, metastore):
    name = f"mirror_{uuid.uuid4().hex[:8]}"
    registered = {"metadata.iceberg.uri": metastore, "metadata.iceberg.table": name}
    table.create("id INT", options={STORAGE: "hive-catalog", "metadata.iceberg.database": "db;other"} | registered)
    table.insert("(1)", "(2)")
    table_uuid, _ = table.history()
    readers = spark.served_catalog("iceberg", "hive", metastore, {})

    table.compact()

    for database in ("db", "other"):
        assert spark.rows(f"SELECT record_count FROM {readers}.{database}.{name}.files") == [(2,)]
    spark.sql(f"DELETE FROM {table} WHERE id = 1")
    assert spark.rows(f"SELECT * FROM {readers}.other.{name}") == [(2,)]
    table.check_published(table_uuid)

    table.insert("(3)")
    table.alter("SET TBLPROPERTIES ('metadata.iceberg.table' = 'unregistered')")
    before = table.contents()
    assert "no table db.unregistered" in table.compact(expect=4)["error"]["message"]
    assert table.contents() == before
