"""Tables for plans to be tried on. Each can grow by seeded commits in Java, and be read there."""

from pathlib import Path

from iceberg.helpers import Table as IcebergTable
from paimon.helpers import Table as PaimonTable

INTEROP = Path(__file__).parent.parent


class Paimon:
    def __init__(self, spark, maintd, options):
        self.table = PaimonTable.planned(spark, maintd).create("id INT, v BIGINT, s STRING, p INT", "p", options)
        self.name, self.folder = str(self.table), self.table.folder
        self.keyed, self.vectors = "primary-key" in options, "deletion-vectors.enabled" in options
        self.ordered = "bucket-key" in options
        self.writer = spark.load(INTEROP / "paimon_keys" / "KeyedHistory.java")
        self.reader, self.java = spark.load(INTEROP / "hostile_plans" / "Rows.java"), spark.paimon_table(self.name)
        self.kinds = "+I +I +U -D" if self.keyed and "merge-engine" not in options else "+I"

    def grow(self, dice):
        first = dice.choice([0, 0, 30, 200])  # Some runs overlap no other.
        self.writer.write(str(self.folder), dice.getrandbits(31), 3, 30, first, first + 60, self.kinds)
        if self.vectors and not self.keyed and dice.random() < 0.6:
            self.table.spark.sql(f"DELETE FROM {self.name} WHERE id % 11 = {dice.randrange(11)}")

    def rows(self):
        if self.keyed and not self.vectors:
            self.writer.checkedLevels(str(self.folder))
        return self.reader.paimon(self.java, self.ordered).splitlines()


class Iceberg:
    keyed = ordered = False

    def __init__(self, spark, maintd, version, steps):
        """Changes.play explains the steps."""
        columns = "id BIGINT, k STRING, n INT, s STRUCT<a: INT>, at TIMESTAMP_NTZ"
        table = IcebergTable(spark, maintd, spark.iceberg_catalog(), columns, {"format-version": version})
        self.name, self.folder, self.java, self.steps = table.name, Path(table.location), table.java, steps
        self.writer = spark.load(INTEROP / "iceberg_deletes" / "Changes.java")
        self.reader = spark.load(INTEROP / "hostile_plans" / "Rows.java")
        self.writer.play(self.java, 0, "a")
        self.java.updateSpec().addField("k").commit()

    def grow(self, dice):
        self.writer.play(self.java, dice.getrandbits(31), self.steps)

    def rows(self):
        self.writer.audit(self.java)
        return self.reader.iceberg(self.java).splitlines()


KEYED = {"primary-key": "p,id", "bucket": 1}
VECTORS = {"deletion-vectors.enabled": "true"}
TABLES = {
    "paimon-append": (Paimon, {}),
    "paimon-append-vectors": (Paimon, VECTORS),
    "paimon-ordered": (Paimon, {"bucket": 1, "bucket-key": "id"}),
    "paimon-ordered-vectors": (Paimon, {"bucket": 1, "bucket-key": "id", **VECTORS}),
    "paimon-keyed": (Paimon, KEYED),
    "paimon-keyed-upgrades": (Paimon, {**KEYED, "target-file-size": "64kb", "compaction.small-file-ratio": "0.011"}),
    "paimon-keyed-lookup": (Paimon, {**KEYED, "merge-engine": "partial-update", "changelog-producer": "lookup"}),
    "paimon-keyed-vectors": (Paimon, {**KEYED, **VECTORS, "deletion-vectors.merge-on-read": "true"}),
    "paimon-keyed-partial-update": (Paimon, {**KEYED, "merge-engine": "partial-update"}),
    "paimon-keyed-sum": (Paimon, {**KEYED, "merge-engine": "aggregation", "fields.v.aggregate-function": "sum"}),
    "iceberg-append": (Iceberg, 2, "aa"),
    "iceberg-upserts": (Iceberg, 2, "aupg"),
    "iceberg-upserts-vectors": (Iceberg, 3, "aupp"),
}
