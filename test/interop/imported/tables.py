"""Tables of files that other programs wrote."""

import uuid
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

VECTORIZED = "spark.sql.iceberg.vectorization.enabled"


class Imported:
    """A table without partitions. Iceberg gets no name mapping but from `map_names` or `migrate`."""

    def __init__(self, spark, maintd, format: str, columns: str, properties: dict | None = None):
        self.spark, self.maintd, self.format = spark, maintd, format
        self.catalog = getattr(spark, f"{format}_catalog")()
        self.name, self.folder = self.catalog.table("t"), Path(self.catalog.location("t"))
        self.java = spark.load(Path(__file__).with_name("Imports.java"))
        maintd.add_catalog(self.catalog)
        options = ({"write-only": "true"} if format == "paimon" else {"format-version": 2}) | (properties or {})
        listed = ", ".join(f"'{key}' = '{value}'" for key, value in options.items())
        spark.sql(f"CREATE TABLE {self.name} ({columns}) USING {format} TBLPROPERTIES ({listed})")

    def load(self):
        return getattr(self.spark, f"{self.format}_table")(self.name)

    def map_names(self) -> None:
        """Has columns found by their names, as Paimon always does."""
        if self.format == "iceberg":
            mapping, table = self.spark.jvm.org.apache.iceberg.mapping, self.load()
            names = mapping.NameMappingParser.toJson(mapping.MappingUtil.create(table.schema()))
            table.updateProperties().set("schema.name-mapping.default", names).commit()

    def new_path(self) -> Path:
        folder = self.folder / ("bucket-0" if self.format == "paimon" else "data")
        folder.mkdir(exist_ok=True)
        return folder / f"imported-{uuid.uuid4().hex}.parquet"

    def add(self, path: Path) -> None:
        """Commits a file at a `new_path`, whatever it stores."""
        add = self.java.addToPaimon if self.format == "paimon" else self.java.addToIceberg
        add(self.load(), str(path), pq.read_metadata(path).num_rows)

    def write(self, rows: pa.Table, **options) -> Path:
        path = self.new_path()
        pq.write_table(rows, path, **options)
        self.add(path)
        return path

    def migrate(self, folder: Path) -> None:
        """Takes in a folder's files as the format's own procedure does, with their statistics."""
        if self.format == "iceberg":
            self.spark.sql(f"CALL {self.catalog}.system.add_files('db.t', '`parquet`.`{folder}`')")
        else:
            for path in sorted(folder.glob("*.parquet")):
                self.java.migrateToPaimon(self.load(), str(path))

    def rows(self, columns: str = "*", where: str = "true", vectorized: bool = True) -> list[tuple]:
        """Iceberg reads in batches only if no column is nested. Paimon always does."""
        self.spark.set(VECTORIZED, str(vectorized).lower())
        return self.spark.rows(f"SELECT {columns} FROM {self.name} WHERE {where}")

    def generic_values(self, column: str) -> list[str]:
        return self.java.genericValues(self.load(), column).splitlines()

    def files(self) -> list[Path]:
        if self.format == "iceberg":
            paths = self.spark.rows(f"SELECT file_path FROM {self.name}.files")
        else:
            paths = self.spark.rows(f"SELECT file_path FROM {self.catalog}.db.`t$files`")
        return [Path(path.removeprefix("file:")) for (path,) in paths]

    def assert_true_metrics(self, columns: list[str]) -> None:
        """The recorded bounds and nulls of the only file are those of its rows, as Java decodes both."""
        if self.format == "paimon":
            for name in columns:
                recorded, measured = self.java.recordedAndMeasured(self.load(), name)
                assert (name, recorded) == (name, measured)
            return
        figures = ("lower_bound", "upper_bound", "null_value_count")
        recorded = ", ".join(f"readable_metrics.{name}.{figure}" for name in columns for figure in figures)
        measured = ", ".join(f"min({name}), max({name}), count_if({name} IS NULL)" for name in columns)
        assert self.spark.rows(f"SELECT {recorded} FROM {self.name}.files") == self.rows(measured)

    def compact(self, *flags: str) -> dict:
        return self.maintd("compact", self.name, "--full", *flags)
