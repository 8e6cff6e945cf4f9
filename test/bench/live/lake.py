"""A bucket on MinIO with a JDBC catalog on PostgreSQL, and how each engine is told to reach them."""

import contextlib
import shutil
import uuid
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from default_rule.events import sql_pairs
from harness import databases, stores
from harness.spark import Catalog, Spark
from live.relay import Relay

CATALOG = "lake"


@dataclass(frozen=True)
class Lake:
    format: str
    bucket: stores.Bucket
    database: databases.Database

    def through(self, relay: Relay) -> "Lake":
        """The same lake, for a client whose requests are to be counted."""
        return replace(self, bucket=replace(self.bucket, endpoint=relay.endpoint))

    @property
    def warehouse(self) -> str:
        return f"{self.bucket.url}/warehouse"

    @property
    def catalog(self) -> Catalog:
        settings = {"format": self.format, "type": "sql", "uri": self.database.uri, "warehouse": self.warehouse}
        settings["properties"] = self.bucket.properties | self.database.login
        return Catalog(CATALOG, self.format, self.warehouse, settings)

    @property
    def java_options(self) -> dict[str, str]:
        """The catalog's options in Spark and in Flink."""
        options = {"uri": self.database.uri, "warehouse": self.warehouse, "cache-enabled": "false"}
        options |= self.database.login
        if self.format == "paimon":
            return options | {"metastore": "jdbc", "lock.enabled": "true"} | self._hadoop_options
        return options | {"catalog-impl": "org.apache.iceberg.jdbc.JdbcCatalog"} | self.bucket.s3_file_io_options

    @property
    def flink_statement(self) -> str:
        return f"CREATE CATALOG {CATALOG} WITH ({sql_pairs({'type': self.format, **self.java_options})})"

    @property
    def _hadoop_options(self) -> dict[str, str]:
        # By default, S3A asks for all the rest of a file at each seek, and a lookup would seem to read that.
        return self.bucket.hadoop_options | {"hadoop.fs.s3a.experimental.input.fadvise": "random"}

    def add_to(self, spark: Spark) -> None:
        for key, value in self._hadoop_options.items():  # In Spark, Paimon takes these from the session only.
            spark.set(key.removeprefix("hadoop."), value)
        spark.set(f"spark.sql.catalog.{CATALOG}", f"org.apache.{self.format}.spark.SparkCatalog")
        for key, value in self.java_options.items():
            spark.set(f"spark.sql.catalog.{CATALOG}.{key}", value)
        spark.sql(f"CREATE NAMESPACE IF NOT EXISTS {CATALOG}.db")


def bucket_folder(lake_folder: Path, name: str) -> Path:
    """Where MinIO keeps a bucket."""
    return lake_folder / "minio" / "data" / name


@contextlib.contextmanager
def new_lake(format: str, folder: Path, stored_bucket: Path | None = None) -> Iterator[Lake]:
    """Starts servers of its own. The bucket is empty, or a copy of the folder of an earlier one."""
    # Iceberg's metadata names its bucket. Paimon's does not, and S3A keeps one endpoint for each name.
    keeps_name = stored_bucket and format == "iceberg"
    name = stored_bucket.name if keeps_name else f"lake-{uuid.uuid4().hex[:12]}"
    if stored_bucket:
        shutil.copytree(stored_bucket, bucket_folder(folder, name))
    with stores.minio(folder / "minio") as minio, databases.postgres(folder / "postgres") as database:
        bucket = stores.Bucket(minio.endpoint, name)
        bucket.filesystem.create_dir(name)
        yield Lake(format, bucket, database)
