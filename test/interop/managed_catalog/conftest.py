import uuid

import pytest

from harness.process import free_port
from harness.spark import Catalog
from paimon.helpers import Table


@pytest.fixture
def serve(spark, maintd, tmp_path):
    """Starts `serve --catalog-only`, and returns a table that is yet to be created with its clients' options."""

    def start(bucket=None, database=None) -> tuple[Table, dict]:
        name, listen, token = f"own_{uuid.uuid4().hex[:8]}", f"127.0.0.1:{free_port()}", uuid.uuid4().hex
        warehouse = f"{bucket.url}/warehouse" if bucket else str(tmp_path / "warehouse")
        settings = {
            "format": "paimon",
            "type": "managed",
            "uri": database.uri if database else f"sqlite:{tmp_path}/catalog.db",
            "warehouse": warehouse,
            "listen": listen,
            "token": token,
            "properties": (bucket.properties if bucket else {}) | (database.login if database else {}),
        }
        catalog = Catalog(name, "paimon", warehouse, settings)
        maintd.add_catalog(catalog)
        server = maintd.start("serve", "--catalog-only")
        server.wait_until(lambda: "serving a catalog" in server.stderr, "serving")

        storage = bucket.hadoop_options if bucket else {}
        for key, value in storage.items():
            spark.set(key.removeprefix("hadoop."), value)
        options = {
            "metastore": "rest",
            "uri": f"http://{listen}",
            "warehouse": name,
            "token.provider": "bear",
            "token": token,
        }
        spark.set(f"spark.sql.catalog.{name}", "org.apache.paimon.spark.SparkCatalog")
        for key, value in (options | storage | {"cache-enabled": "false"}).items():
            spark.set(f"spark.sql.catalog.{name}.{key}", value)
        if database:  # The whole run shares it.
            spark.sql(f"DROP NAMESPACE IF EXISTS {name}.db CASCADE")
        spark.sql(f"CREATE NAMESPACE {name}.db")
        return Table(spark, maintd, catalog), options

    return start
