"""What the Paimon tests share."""

import json
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
from pypaimon_rust.datafusion import SQLContext

from harness.maintd import Maintd
from harness.rows import arrow_rows
from harness.spark import Catalog, Spark


@dataclass
class Table:
    """The table `db.t` of a catalog that Spark and maintd both know."""

    spark: Spark
    maintd: Maintd
    catalog: Catalog

    @classmethod
    def planned(cls, spark: Spark, maintd: Maintd, on=None, **settings) -> "Table":
        catalog = spark.paimon_catalog(on)
        maintd.add_catalog(catalog, **settings)
        return cls(spark, maintd, catalog)

    def create(self, columns: str, partitioned_by: str = "", options: dict | None = None) -> "Table":
        pairs = ", ".join(f"'{key}' = '{value}'" for key, value in {"write-only": "true", **(options or {})}.items())
        partitions = f"PARTITIONED BY ({partitioned_by})" if partitioned_by else ""
        self.spark.sql(f"CREATE TABLE {self} ({columns}) USING paimon {partitions} TBLPROPERTIES ({pairs})")
        return self

    def __str__(self) -> str:
        return self.catalog.table("t")

    @property
    def folder(self) -> Path:
        return Path(self.catalog.location("t"))

    def system(self, name: str) -> str:
        return f"{self.catalog}.db.`t${name}`"

    def insert(self, *commits: str) -> None:
        for values in commits:
            self.spark.sql(f"INSERT INTO {self} VALUES {values}")

    def alter(self, change: str) -> None:
        self.spark.sql(f"ALTER TABLE {self} {change}")

    def call(self, procedure: str, arguments: str = "") -> None:
        self.spark.sql(f"CALL {self.catalog}.sys.{procedure}(table => 'db.t'{arguments and ', '}{arguments})")

    def rows(self, clause: str = "") -> list[tuple]:
        return self.spark.rows(f"SELECT * FROM {self} {clause}")

    def files(self, columns: str = "file_path") -> list[tuple]:
        return self.spark.rows(f"SELECT {columns} FROM {self.system('files')}")

    def snapshot(self, id: int | str) -> dict:
        return json.loads((self.folder / "snapshot" / f"snapshot-{id}").read_text())

    def compact(self, *args: object, expect: int = 0) -> dict:
        """Merges any two small files, through the Wasm planner."""
        planner = ("--planner", self.maintd.binpack, "-o", "min-input-files=2")
        return self.maintd("compact", self, *planner, *args, expect=expect)

    def expire(self) -> None:
        self.call("expire_snapshots", "retain_max => 1, retain_min => 1")

    def rust_rows(self, columns: str = "*") -> list[tuple]:
        context = SQLContext()
        context.register_catalog("lake", {"warehouse": self.catalog.warehouse})
        return arrow_rows(pa.Table.from_batches(context.sql(f"SELECT {columns} FROM lake.db.t")))

    def contents(self) -> dict[Path, bytes]:
        return {path: path.read_bytes() for path in self.folder.rglob("*") if path.is_file()}
