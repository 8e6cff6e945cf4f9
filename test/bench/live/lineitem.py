"""TPC-H's lineitem as an Iceberg upsert table, the upserts that it gets, and the rows that it should then have."""

import random
from dataclasses import dataclass
from pathlib import Path

import pyarrow
from pyarrow import fs, parquet

import rows
from default_rule.events import Events, sql_pairs
from harness.spark import Spark
from live.lake import Lake
from shapes import Shape
from tables import Tables

SHAPE = Shape("iceberg-keyed-5", "Iceberg, 5 files with a key", files=5, keyed=True)
TARGET_FILE_BYTES = 32 << 20  # At scale 1. The five files are then well-sized.
KEY = ("l_orderkey", "l_linenumber")
SQL_TYPES = {"LONG": "BIGINT", "INT": "INT", "DECIMAL": "DECIMAL(15,2)", "DATE": "DATE", "TEXT": "STRING"}
COLUMNS = {name: SQL_TYPES[kind] for name, kind in rows.COLUMNS.items()}
SEED = 1


def data_files(scale: float) -> list[Path]:
    """In the order of the key. The tool cache keeps them."""
    return sorted(Tables(scale).get(SHAPE).live_files())


@dataclass(frozen=True)
class Upserts:
    count: int
    stream: Path  # A line for each upsert, with bars between its values.
    latest: Path  # The last row of each of their keys, in Parquet.

    @classmethod
    def draw(cls, files: list[Path], count: int, folder: Path) -> "Upserts":
        """Each changes a row that is drawn from the whole table, so a key may come again."""
        table = parquet.read_table(files)
        drawn = table.take(random.Random(SEED).choices(range(len(table)), k=count)).to_pylist()
        for number, row in enumerate(drawn):
            row["l_quantity"] = (row["l_quantity"] + number) % 50 + 1
            row["l_comment"] += f" {number}"

        folder.mkdir()
        upserts = cls(count, folder / "stream.txt", folder / "latest.parquet")
        upserts.stream.write_text("".join("|".join(map(str, row.values())) + "\n" for row in drawn))
        latest = {tuple(row[name] for name in KEY): row for row in drawn}
        parquet.write_table(pyarrow.Table.from_pylist(list(latest.values()), table.schema), upserts.latest)
        return upserts

    @property
    def flink_row(self) -> str:
        """The values of upsert n."""
        line = f"LINE_OF('{self.stream}', n)"
        return ", ".join(f"CAST(SPLIT_INDEX({line}, '|', {i}) AS {type})" for i, type in enumerate(COLUMNS.values()))


class Lineitem(Events):
    """It should have the rows of `files`, as `upserts` have changed them."""

    def __init__(self, spark: Spark, lake: Lake, name: str, files: list[Path], upserts: Upserts):
        super().__init__(spark, lake.catalog, name)
        self._bucket = lake.bucket
        self._files = files
        self.upserts = upserts
        self.row_count = sum(parquet.read_metadata(file).num_rows for file in files)

    def load(self, format_version: int, scale: float) -> "Lineitem":
        """Creates the table, and commits copies of the files."""
        columns = ", ".join(f"{name} {type}{' NOT NULL' * (name in KEY)}" for name, type in COLUMNS.items())
        properties = {
            "format-version": format_version,
            "write.upsert.enabled": "true",
            "write.target-file-size-bytes": round(TARGET_FILE_BYTES * scale),
        }
        self.spark.sql(f"CREATE TABLE {self.name} ({columns}) USING iceberg TBLPROPERTIES ({sql_pairs(properties)})")
        self.spark.sql(f"ALTER TABLE {self.name} SET IDENTIFIER FIELDS {', '.join(KEY)}")
        append = self.java.newAppend()
        for file in self._files:
            append.appendFile(self._upload(file))
        append.commit()
        self.loaded_snapshot = self.java.currentSnapshot().snapshotId()
        return self

    def _upload(self, file: Path) -> object:
        """Returns Java's DataFile."""
        location = f"{self.java.location()}/data/{file.name}"
        fs.copy_files(str(file), location.removeprefix("s3://"), destination_filesystem=self._bucket.filesystem)
        iceberg = self.spark.jvm.org.apache.iceberg
        uploaded = self.java.io().newInputFile(location)
        metrics = iceberg.parquet.ParquetUtil.fileMetrics(uploaded, iceberg.MetricsConfig.forTable(self.java))
        return iceberg.DataFiles.builder(self.java.spec()).withInputFile(uploaded).withMetrics(metrics).build()

    def middle_row(self) -> str:
        middle = parquet.ParquetFile(self._files[len(self._files) // 2])
        [row] = next(middle.iter_batches(batch_size=1, columns=list(KEY))).to_pylist()
        return " AND ".join(f"{name} = {value}" for name, value in row.items())

    def check_rows(self) -> None:
        """Compares a hash of all values. The model reads plain Parquet files, and so applies no delete."""
        columns = ", ".join(COLUMNS)
        original, latest = f"parquet.`{self._files[0].parent}`", f"parquet.`{self.upserts.latest}`"
        model = f"""(
            SELECT {columns} FROM {original} LEFT ANTI JOIN {latest} USING ({", ".join(KEY)})
            UNION ALL SELECT {columns} FROM {latest}
        )"""
        [found], [wanted] = (
            self.spark.sql(f"SELECT count(*), sum(xxhash64({columns}) >> 32) FROM {source}")
            for source in (self.name, model)
        )
        if found != wanted:
            raise AssertionError(f"{self.name} has (rows, sum of hashes) = {found}, wanted {wanted}")
