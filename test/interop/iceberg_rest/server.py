"""Java's Iceberg REST servlet, and a catalog on it that Spark and maintd both know."""

import contextlib
import shutil
import uuid
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from harness import java
from harness.spark import Catalog, Spark
from harness.stores import Bucket


@dataclass(frozen=True)
class RestServer:
    uri: str
    warehouse: str
    bucket: Bucket | None

    def catalog(self, spark: Spark, options: Mapping[str, str] | None = None) -> Catalog:
        """Adds the server to a Spark session, and empties its namespace `db`."""
        name = f"rest_{uuid.uuid4().hex[:8]}"
        settings = {"format": "iceberg", "type": "rest", "uri": self.uri, "warehouse": self.warehouse}
        own = {"type": "rest", "uri": self.uri, "cache-enabled": "false"}
        own["io-impl"] = "org.apache.iceberg.hadoop.HadoopFileIO"
        if self.bucket:
            settings["properties"] = self.bucket.properties
            own |= self.bucket.s3_file_io_options
        spark.set(f"spark.sql.catalog.{name}", "org.apache.iceberg.spark.SparkCatalog")
        for key, value in {**own, **(options or {})}.items():
            spark.set(f"spark.sql.catalog.{name}.{key}", value)
        spark.sql(f"CREATE NAMESPACE IF NOT EXISTS {name}.db")
        for _, table, *_ in spark.sql(f"SHOW TABLES IN {name}.db"):
            spark.sql(f"DROP TABLE {name}.db.`{table}`")
        if self.bucket:
            self.bucket.filesystem.delete_dir_contents(self.bucket.name, missing_dir_ok=True)
        else:
            shutil.rmtree(Path(self.warehouse) / "db", ignore_errors=True)
        return Catalog(name, "iceberg", self.warehouse, settings)


@contextlib.contextmanager
def rest_server(folder: Path, bucket: Bucket | None = None) -> Iterator[RestServer]:
    """Runs the servlet over SQLite, with its warehouse in `folder` or in a bucket."""
    warehouse = f"{bucket.url}/warehouse" if bucket else str(folder / "warehouse")
    properties = {"uri": f"jdbc:sqlite:{folder}/catalog.db?busy_timeout=30000&synchronous=off", "warehouse": warehouse}
    properties |= {"clients": "1", "jdbc.schema-version": "V1"}
    if bucket:
        properties |= bucket.s3_file_io_options | {"http-client.type": "apache"}
    else:
        properties["io-impl"] = "org.apache.iceberg.hadoop.HadoopFileIO"
    arguments = [f"{key}={value}" for key, value in properties.items()]
    with java.start(Path(__file__).with_name("RestServer.java"), arguments, folder, "iceberg-rest") as process:
        yield RestServer(process.wait_for_line("listening ").split()[1], warehouse, bucket)
