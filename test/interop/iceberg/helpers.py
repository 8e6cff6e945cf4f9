"""What the Iceberg tests share."""

import hashlib
from pathlib import Path

from pyiceberg.table import StaticTable

from harness.rows import arrow_rows

HERE = Path(__file__).parent


class Table:
    """The table db.t, in a catalog that Spark and maintd both know. In statements, {t} is its name."""

    def __init__(self, spark, maintd, catalog, definition=None, properties=None):
        self.spark, self.maintd, self.catalog = spark, maintd, catalog
        self.name, self.location = catalog.table("t"), catalog.location("t")
        maintd.add_catalog(catalog)
        if definition:
            columns, _, partitioning = definition.partition(" PARTITIONED BY ")
            settings = ", ".join(f"'{key}' = '{value}'" for key, value in (properties or {}).items())
            spark.sql(
                f"CREATE TABLE {self.name} ({columns}) USING iceberg"
                + (f" PARTITIONED BY ({partitioning})" if partitioning else "")
                + (f" TBLPROPERTIES ({settings})" if settings else "")
            )

    @property
    def java(self):
        return self.spark.iceberg_table(self.name)

    @property
    def snapshot(self):
        return self.java.currentSnapshot().snapshotId()

    @property
    def metadata_file(self):
        return self.java.operations().current().metadataFileLocation()

    def sql(self, *statements):
        for statement in statements:
            self.spark.sql(statement.replace("{t}", self.name))

    def insert(self, *rows):
        """Commits each text of VALUES by itself."""
        self.sql(*(f"INSERT INTO {{t}} VALUES {values}" for values in rows))

    def call(self, procedure, arguments=""):
        return self.spark.sql(f"CALL {self.catalog}.system.{procedure}(table => 'db.t'{arguments})")

    def rows(self, clause=""):
        return self.spark.rows(f"SELECT * FROM {self.name} {clause}")

    def files(self, columns="file_path"):
        return self.spark.rows(f"SELECT {columns} FROM {self.name}.data_files")

    def python_rows(self, **scan):
        properties = self.catalog.settings.get("properties", {})
        return arrow_rows(StaticTable.from_metadata(self.metadata_file, properties).scan(**scan).to_arrow())

    def compact(self, *flags, expect=0):
        planner = ("--planner", self.maintd.binpack, "-o", "min-input-files=2")
        return self.maintd("compact", self.name, *planner, *flags, expect=expect)

    def expire(self):
        self.java.expireSnapshots().expireOlderThan(2**62).retainLast(1).commit()

    def refusal(self, *flags, expect=4):
        """Returns the message of a compaction that fails and leaves every byte as it was."""
        before = contents(self.catalog.warehouse)
        message = self.compact(*flags, expect=expect)["error"]["message"]
        assert contents(self.catalog.warehouse) == before
        return message

    def check_totals(self):
        summary = dict(self.java.currentSnapshot().summary())
        [counted] = self.files("count(*), sum(record_count), sum(file_size_in_bytes)")
        assert tuple(int(summary[f"total-{name}"]) for name in ("data-files", "records", "files-size")) == counted


def contents(folder):
    return {path: hashlib.sha256(path.read_bytes()).digest() for path in Path(folder).rglob("*") if path.is_file()}
