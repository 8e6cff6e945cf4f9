"""One test's Spark session and its catalogs."""

import json
import uuid
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from py4j.java_gateway import JavaGateway, JavaObject
from py4j.protocol import Py4JJavaError

from harness import java
from harness.rows import from_gateway, sort_rows
from harness.stores import Bucket


class SparkError(Exception):
    """A statement failed. The message is the chain of Java exceptions; a note has the stack."""


@dataclass(frozen=True)
class Catalog:
    """A catalog with one database, `db`. It formats as its name, in Spark and in maintd alike."""

    name: str
    format: str
    warehouse: str
    settings: dict  # Its [catalogs.NAME] table in maintd.toml.

    def __str__(self) -> str:
        return self.name

    def table(self, name: str) -> str:
        return f"{self.name}.db.{name}"

    def location(self, name: str) -> str:
        return f"{self.warehouse}/{'db.db' if self.format == 'paimon' else 'db'}/{name}"


class Spark:
    def __init__(self, gateway: JavaGateway, folder: Path):
        self.gateway = gateway
        self.jvm = gateway.jvm
        self.session = gateway.entry_point.newSession()
        self._folder = folder

    def sql(self, statement: str) -> list[tuple]:
        """Runs one statement and returns its rows in Spark's order."""
        try:
            encoded = self.gateway.entry_point.sql(self.session, statement)
        except Py4JJavaError as error:
            raise _spark_error(statement, error) from None
        return [from_gateway(row) for row in json.loads(encoded)]

    def rows(self, query: str) -> list[tuple]:
        """Returns the query's rows, sorted."""
        return sort_rows(self.sql(query))

    def value(self, query: str):
        """Returns the only column of the only row."""
        [(value,)] = self.sql(query)
        return value

    def set(self, key: str, value: str) -> None:
        self.session.conf().set(key, value)

    def load(self, source: Path) -> JavaObject:
        """Compiles a public Java class and returns an instance of it inside Spark's JVM."""
        return self.gateway.entry_point.instantiate(str(java.compiled(source, "spark")), java.class_name(source))

    def paimon_table(self, name: str) -> JavaObject:
        """Loads `catalog.database.table` as an org.apache.paimon.table.Table."""
        catalog, database, table = name.split(".")
        identifier = self.jvm.org.apache.paimon.catalog.Identifier.create(database, table)
        return self.session.sessionState().catalogManager().catalog(catalog).paimonCatalog().getTable(identifier)

    def iceberg_table(self, name: str) -> JavaObject:
        """Loads `catalog.database.table` as an org.apache.iceberg.Table."""
        return self.jvm.org.apache.iceberg.spark.Spark3Util.loadIcebergTable(self.session, name)

    def paimon_catalog(self, on: Path | Bucket | None = None, options: Mapping[str, str] | None = None) -> Catalog:
        """Adds a Paimon filesystem catalog in a new temporary folder, the given folder or a bucket."""
        catalog = self._describe("paimon", on, {"type": "filesystem"})
        return self._add(catalog, "org.apache.paimon.spark.SparkCatalog", options or {})

    def iceberg_catalog(
        self, on: Path | Bucket | None = None, options: Mapping[str, str] | None = None, *, type: str = "hadoop"
    ) -> Catalog:
        """Adds an Iceberg catalog: `hadoop`, or `jdbc` on a new SQLite file."""
        if type == "hadoop":
            settings, own = {"type": "filesystem"}, {}
        elif type == "jdbc":
            database = self._folder / f"catalog-{uuid.uuid4().hex[:8]}.db"
            settings = {"type": "sql", "uri": f"sqlite:{database}"}
            own = {"uri": f"jdbc:sqlite:{database}?busy_timeout=30000"}
            own |= on.s3_file_io_options if isinstance(on, Bucket) else {}
        else:
            raise ValueError(f"type must be hadoop or jdbc, not {type!r}")
        catalog = self._describe("iceberg", on, settings)
        return self._add(catalog, "org.apache.iceberg.spark.SparkCatalog", {"type": type, **own, **(options or {})})

    def served_catalog(
        self, format: str, type: str, uri: str, properties: Mapping[str, str], on: Path | Bucket | None = None
    ) -> Catalog:
        """Adds a catalog of type `sql` or `hive`. Spark and maintd get the same URI and properties."""
        catalog = self._describe(format, on, {"type": type, "uri": uri})
        catalog.settings["properties"] = {**catalog.settings.get("properties", {}), **properties}
        options = {"metastore" if format == "paimon" else "type": "jdbc" if type == "sql" else type, "uri": uri}
        options |= on.s3_file_io_options if format == "iceberg" and isinstance(on, Bucket) else {}
        return self._add(catalog, f"org.apache.{format}.spark.SparkCatalog", {**options, **properties})

    def _describe(self, format: str, on: Path | Bucket | None, settings: dict) -> Catalog:
        name = f"{format}_{uuid.uuid4().hex[:8]}"
        if isinstance(on, Bucket):
            for key, value in on.hadoop_options.items():  # In Spark, Paimon takes these from the session only.
                self.set(key.removeprefix("hadoop."), value)
            warehouse, settings = f"{on.url}/{name}", {**settings, "properties": on.properties}
        else:
            warehouse = str(on or self._folder / name)
        return Catalog(name, format, warehouse, {"format": format, "warehouse": warehouse, **settings})

    def _add(self, catalog: Catalog, implementation: str, options: Mapping[str, str]) -> Catalog:
        self.set(f"spark.sql.catalog.{catalog}", implementation)
        # With caching on, Spark would not see what maintd commits.
        for key, value in {"warehouse": catalog.warehouse, "cache-enabled": "false", **options}.items():
            self.set(f"spark.sql.catalog.{catalog}.{key}", value)
        self.sql(f"CREATE NAMESPACE IF NOT EXISTS {catalog}.db")
        return catalog


def _spark_error(statement: str, error: Py4JJavaError) -> SparkError:
    causes, cause = [], error.java_exception
    while cause is not None and len(causes) < 10:
        causes.append(cause.toString()[:2000])
        cause = cause.getCause()
    failure = SparkError("\ncaused by ".join(causes))
    failure.add_note(f"in: {statement[:2000]}")
    failure.add_note("\n".join(line for line in str(error).splitlines()[:25] if line.startswith("\tat ")))
    return failure
