import subprocess
import uuid

import pytest

from harness import tools
from harness.process import Process, clean_env
from harness.spark import Catalog
from iceberg_rest.gateway import Gateway
from paimon.helpers import Table

TOKEN = "catalog-token"


@pytest.fixture(scope="session")
def server_binary(tmp_path_factory):
    binary = tmp_path_factory.mktemp("paimon-rest") / "serve"
    package = "./host/internal/format/paimon/restapi/resttest/serve"
    subprocess.run(["go", "build", "-ldflags", "-s -w", "-o", binary, package], cwd=tools.ROOT, check=True)
    return binary


@pytest.fixture
def gateway(server_binary, bucket, tmp_path):
    """A catalog with its warehouse on MinIO, which hands out the keys as data tokens."""
    storage = [f"{key}={value}" for key, value in bucket.properties.items()]
    with Process([server_binary, f"{bucket.url}/warehouse", *storage], tmp_path, clean_env(tmp_path)) as process:
        with Gateway(process.wait_for_line("listening ").split()[1]) as started:
            yield started


@pytest.fixture
def table(spark, maintd, gateway, bucket) -> Table:
    """A table that is yet to be created. maintd has no keys of its own, and no leave to commit unlocked."""
    name = f"rest_{uuid.uuid4().hex[:8]}"
    for key, value in bucket.hadoop_options.items():
        spark.set(key.removeprefix("hadoop."), value)
    spark.set(f"spark.sql.catalog.{name}", "org.apache.paimon.spark.SparkCatalog")
    options = {"metastore": "rest", "uri": gateway.uri, "warehouse": "lake", "token.provider": "bear", "token": TOKEN}
    for key, value in (options | bucket.hadoop_options | {"cache-enabled": "false"}).items():
        spark.set(f"spark.sql.catalog.{name}.{key}", value)
    spark.sql(f"CREATE NAMESPACE {name}.db")
    settings = {"format": "paimon", "type": "rest", "uri": gateway.uri, "warehouse": "lake"}
    catalog = Catalog(name, "paimon", f"{bucket.url}/warehouse", settings | {"properties": {"token": TOKEN}})
    maintd.add_catalog(catalog)
    maintd.env["AWS_ENDPOINT_URL"] = bucket.endpoint  # Without a data token, it must not fall back on Amazon's.
    return Table(spark, maintd, catalog)
