"""Glue, as moto plays it. It ignores VersionId, so writers take turns."""

import sys
import uuid

import boto3
import pytest
from pyiceberg.catalog.glue import GlueCatalog

from harness import stores
from harness.process import Process, clean_env, free_port
from harness.rows import arrow_rows
from harness.spark import Catalog
from iceberg.helpers import Table

pytestmark = pytest.mark.full


@pytest.fixture
def moto(tmp_path):
    port = free_port()
    command = [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", port]
    with Process(command, tmp_path / "moto", clean_env(tmp_path)) as process:
        process.wait_until(lambda: "Running on" in process.stderr, "listening")
        yield f"http://127.0.0.1:{port}"


def test_spark_and_pyiceberg_go_on_and_the_record_is_kept(spark, maintd, moto, bucket):
    name, properties = f"glue_{uuid.uuid4().hex[:8]}", {"glue.endpoint": moto, "glue.region": stores.REGION}
    options = {"type": "glue", "warehouse": bucket.url, "cache-enabled": "false"}
    spark.set(f"spark.sql.catalog.{name}", "org.apache.iceberg.spark.SparkCatalog")
    for key, value in (options | properties | bucket.s3_file_io_options).items():
        spark.set(f"spark.sql.catalog.{name}.{key}", value)
    spark.sql(f"CREATE NAMESPACE {name}.db")
    properties |= bucket.properties
    settings = {"format": "iceberg", "type": "glue", "warehouse": bucket.url, "properties": properties}
    t = Table(spark, maintd, Catalog(name, "iceberg", bucket.url, settings), "id INT COMMENT 'key'", {"comment": "ids"})
    t.insert("(1)", "(2)")
    glue = boto3.client("glue", endpoint_url=moto, region_name=stores.REGION)
    glue.create_table(DatabaseName="db", TableInput={"Name": "plain"})

    def record() -> dict:
        return glue.get_table(DatabaseName="db", Name="t")["Table"]

    mine = {key: record()[key] for key in ("Name", "Description", "TableType", "StorageDescriptor", "Parameters")}
    mine["Parameters"]["team"] = "search"
    glue.update_table(DatabaseName="db", TableInput=mine)

    assert maintd("compact", f"{bucket.url}/db.db/t", "--full")["files_removed"] == 2

    moved = {
        "metadata_location": t.metadata_file,
        "previous_metadata_location": mine["Parameters"]["metadata_location"],
    }
    assert {key: record()[key] for key in mine} == mine | {"Parameters": mine["Parameters"] | moved}
    assert t.name in str(maintd("tables")) and "plain" not in str(maintd("tables"))
    t.insert("(3)")
    python = GlueCatalog("python", **properties).load_table("db.t")
    python.append(python.scan(row_filter="id = 3").to_arrow())
    assert t.compact()["files_removed"] == 3
    assert t.rows() == [(1,), (2,), (3,), (3,)] == arrow_rows(python.refresh().scan().to_arrow())
