"""Tables that Spark writes, and damage to their files that can be undone."""

from pathlib import Path

import pyarrow.parquet as pq

from default_rule.events import REQUIRED, sql_pairs


class Table:
    """The columns id, p and s, partitioned by p. Java reads it only while no file is damaged."""

    def __init__(self, spark, maintd, format: str, properties: dict | None = None):
        self.spark, self.format = spark, format
        self.catalog = getattr(spark, f"{format}_catalog")()
        self.name, self.folder = self.catalog.table("t"), Path(self.catalog.location("t"))
        maintd.add_catalog(self.catalog)
        pairs = sql_pairs({"comment": "t", **REQUIRED[format], **(properties or {})})
        columns = "id BIGINT, p INT, s STRING"
        spark.sql(f"CREATE TABLE {self.name} ({columns}) USING {format} PARTITIONED BY (p) TBLPROPERTIES ({pairs})")
        self._saved = {}

    def insert(self, ids: range, partitions: int = 1, version: int = 0) -> list[Path]:
        """Commits one file to each partition, and returns them."""
        row = f"id, CAST(id % {partitions} AS INT), sha2(CAST(id + {version} AS STRING), 256)"
        return self.files_of(f"INSERT INTO {self.name} SELECT {row} FROM range({ids.start}, {ids.stop}, 1, 1)")

    def fill(self, commits: int, partitions: int = 1) -> list[list[Path]]:
        rows = 20 * partitions
        return [self.insert(range(n * rows, (n + 1) * rows), partitions) for n in range(commits)]

    def files_of(self, statement: str) -> list[Path]:
        """The files with rows or deletes that a statement writes."""
        before = self._on_disk()
        self.spark.sql(statement)
        return sorted(self._on_disk() - before)

    def _on_disk(self) -> set[Path]:
        patterns = ("*.parquet", "*.puffin", "index-*")
        found = {path for pattern in patterns for path in self.folder.rglob(pattern)}
        return {path for path in found if path.parent.name != "manifest" and not path.name.startswith(".")}

    def rows(self) -> list[tuple]:
        return self.spark.rows(f"SELECT * FROM {self.name}")

    def live_files(self) -> int:
        files = f"{self.catalog}.db.`t$files`" if self.format == "paimon" else f"{self.name}.data_files"
        return self.spark.value(f"SELECT count(*) FROM {files}")

    def damage(self, path: Path, column: str = "s", at: int = 16) -> None:
        """Flips the last byte of a column, or the given byte of a file that is not Parquet."""
        content = bytearray(self._saved.setdefault(path, path.read_bytes()))
        if path.suffix == ".parquet":
            file = pq.ParquetFile(path)
            chunk = file.metadata.row_group(0).column(file.schema.names.index(column))
            at = (chunk.dictionary_page_offset or chunk.data_page_offset) + chunk.total_compressed_size - 1
        content[at] ^= 0xFF
        path.write_bytes(content)

    def lose(self, path: Path) -> None:
        self._saved.setdefault(path, path.read_bytes())
        path.unlink()

    def mend(self) -> None:
        for path, content in self._saved.items():
            path.write_bytes(content)


def skipped(result: dict, code: str) -> list[str]:
    """The names of the files that a result lists under a code."""
    return sorted(Path(file).name for skip in result["skipped"] if skip["code"] == code for file in skip["files"])


def last_result(daemon) -> dict:
    return daemon.get(f"jobs/{daemon.jobs()[0]['id']}").get("result") or {}
