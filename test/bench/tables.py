"""Builds each shape once into the tool cache, and makes fresh copies of it."""

import functools
import json
import os
import shutil
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import duckdb
from pyarrow import parquet

import environment
import rows
from harness import java, tools
from shapes import SHAPES, Shape

WRITER = environment.HERE / "Lineitem.java"
# The harness sets a JVM up for short tests. These undo that.
FULL_SPEED_JVM = ("-XX:TieredStopAtLevel=4", "-XX:-UseSerialGC")


def scratch() -> tempfile.TemporaryDirectory:
    """A folder on the cache's file system, so that hard links reach it."""
    (tools.CACHE / "bench").mkdir(parents=True, exist_ok=True)
    return tempfile.TemporaryDirectory(prefix="scratch-", dir=tools.CACHE / "bench")


@dataclass(frozen=True)
class Table:
    """The table db.t of a filesystem catalog."""

    shape: Shape
    warehouse: Path

    @property
    def folder(self) -> Path:
        return self.warehouse / ("db.db" if self.shape.format == "paimon" else "db") / "t"

    def copy_to(self, warehouse: Path) -> "Table":
        """Compaction changes no file of data, so a copy shares them.

        Iceberg's paths are absolute: its copy is the metadata with a new location, and names the original's files.
        """
        copy = Table(self.shape, warehouse)
        if self.shape.format == "paimon":
            shutil.copytree(self.folder, copy.folder, copy_function=_link_data)
            return copy
        current, metadata = self._iceberg_metadata(), copy.folder / "metadata"
        metadata.mkdir(parents=True)
        shutil.copy(current.with_name("version-hint.text"), metadata)
        moved = json.loads(current.read_text()) | {"location": str(copy.folder), "metadata-log": []}
        (metadata / current.name).write_text(json.dumps(moved))
        return copy

    def _iceberg_metadata(self) -> Path:
        version = (self.folder / "metadata" / "version-hint.text").read_text().strip()
        return self.folder / "metadata" / f"v{version}.metadata.json"

    def live_files(self) -> list[Path]:
        """The current snapshot's files of data, as PyIceberg or pypaimon finds them."""
        if self.shape.format == "iceberg":
            from pyiceberg.manifest import ManifestContent
            from pyiceberg.table import StaticTable

            # Not by a scan, which refuses the equality deletes that Spark leaves dangling.
            table = StaticTable.from_metadata(str(self._iceberg_metadata()))
            manifests = [m for m in table.current_snapshot().manifests(table.io) if m.content == ManifestContent.DATA]
            paths = [entry.data_file.file_path for m in manifests for entry in m.fetch_manifest_entry(table.io)]
        else:
            from pypaimon import CatalogFactory

            table = CatalogFactory.create({"warehouse": str(self.warehouse)}).get_table("db.t")
            splits = table.new_read_builder().new_scan().plan().splits()
            paths = [file.file_path for split in splits for file in split.files]
        return [Path(path.removeprefix("file:")) for path in paths]


def _link_data(source: str, target: str) -> None:
    (os.link if source.endswith(".parquet") else shutil.copy)(source, target)


class Tables:
    """The shapes at one TPC-H scale."""

    def __init__(self, scale: float):
        self._scale = scale

    @functools.cached_property
    def _sums(self) -> dict[str, list[int]]:
        def add_up(folder: Path) -> None:
            (folder / "sums.json").write_text(json.dumps(rows.expected(self._text())))

        recipe = (duckdb.__version__, Path(rows.__file__).read_text())
        return json.loads((self._cached("sums", add_up, *recipe) / "sums.json").read_text())

    def expected(self, shape: Shape) -> list[int]:
        return self._sums["all" if shape.deletes == "none" else "survivors"]

    def get(self, shape: Shape, copies: int = 1) -> Table:
        """With `copies`, the table has that many hard links to each file of the ordinary one."""
        name = shape.name if copies == 1 else f"{shape.name}-times-{copies}"
        recipe = (WRITER.read_text(), tools.classpath("spark"), str(shape.files))
        return Table(shape, self._cached(name, lambda warehouse: self._build(shape, copies, warehouse), *recipe))

    def _cached(self, name: str, fill: Callable[[Path], None], *recipe: str) -> Path:
        def install(folder: Path) -> None:
            environment.say(f"building {name} at scale {self._scale:g}")
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            fill(folder)

        key = tools.digest(environment.versions()["tpchgen-cli"], *recipe)
        return tools.ensure(f"bench/scale-{self._scale:g}/{name}", key, install)

    def _text(self) -> Path:
        def generate(folder: Path) -> None:
            generator = environment.program("tpchgen-cli")
            tools.run(generator, "tbl", "--scale-factor", self._scale, "--tables", "lineitem", "--output-dir", folder)

        return self._cached("text", generate) / "lineitem.tbl"

    def _build(self, shape: Shape, copies: int, warehouse: Path) -> None:
        count = self._sums["all"][0]
        if shape.deletes != "none":
            _write(warehouse, "linkIceberg", self.get(SHAPES["iceberg-24"]).folder / "data", copies, shape.deletes)
        elif copies > 1 and shape.format == "iceberg":
            _write(warehouse, "linkIceberg", self.get(shape).folder / "data", copies, "none")
        elif copies > 1:
            _write(warehouse, "linkPaimon", self.get(shape).folder, copies)
        elif shape.all_dictionaries:
            with scratch() as folder:
                for path in self.get(SHAPES["iceberg-2000"]).live_files():
                    options = {"compression": "zstd", "store_decimal_as_integer": True, "store_schema": False}
                    parquet.write_table(parquet.ParquetFile(path).read(), Path(folder, path.name), **options)
                _write(warehouse, "linkIceberg", folder, 1, "none")
        elif shape.keyed and shape.format == "iceberg":
            _write(warehouse, "writeKeyedIceberg", self._text(), shape.files, count, shape.codec)
        elif shape.keyed:
            _write(warehouse, "writeKeyed", self._text(), shape.files)
        elif shape.format == "paimon":
            _write(warehouse, "writePaimon", self._text(), shape.files, count)
        else:
            _write(warehouse, "writeIceberg", self._text(), shape.files, count, shape.codec)


def _write(warehouse: Path, *arguments: object) -> None:
    columns = ",".join(f"{name}:{kind}" for name, kind in rows.COLUMNS.items())
    with scratch() as folder:
        process = java.start(WRITER, [warehouse, columns, *arguments], Path(folder), "spark", FULL_SPEED_JVM)
        process.wait(timeout=None)
