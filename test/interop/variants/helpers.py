"""A table with variants, and what its live files look like."""

import re
from pathlib import Path

ASKS_FOR_SHREDDING = {
    "iceberg": {"write.parquet.shred-variants": "true"},
    "paimon": {"variant.inferShreddingSchema": "true"},
}
USUAL = {"iceberg": {"format-version": 3}, "paimon": {"write-only": "true"}}


class Table:
    def __init__(self, spark, maintd, format: str, columns: str, options: dict):
        self.spark, self.maintd, self.format = spark, maintd, format
        self.catalog = getattr(spark, f"{format}_catalog")()
        self.name = self.catalog.table("t")
        self.footers = spark.load(Path(__file__).with_name("Footers.java"))
        maintd.add_catalog(self.catalog)
        pairs = ", ".join(f"'{key}' = '{value}'" for key, value in (USUAL[format] | options).items())
        spark.sql(f"CREATE TABLE {self.name} ({columns}) USING {format} TBLPROPERTIES ({pairs})")

    @property
    def java(self):
        return getattr(self.spark, f"{self.format}_table")(self.name)

    def system(self, name: str) -> str:
        return f"{self.catalog}.db.`t${name}`" if self.format == "paimon" else f"{self.name}.{name}"

    def files(self) -> list[Path]:
        files = self.system("files" if self.format == "paimon" else "data_files")
        return [Path(re.sub("^file:", "", path)) for (path,) in self.spark.sql(f"SELECT file_path FROM {files}")]

    def compact(self, *args) -> dict:
        result = self.maintd("compact", self.name, "--full", *args)
        assert result["files_added"] > 0
        assert not result["skipped"]
        return result

    def typed_values(self, file: Path) -> dict[str, int]:
        """Counts the values in each typed column, under a short name such as v.user.id."""
        return {
            path.replace(".typed_value", "").replace(".list.element", "[]"): values
            for path, values in self.footers.values(str(file)).items()
            if path.endswith(".typed_value")
        }
