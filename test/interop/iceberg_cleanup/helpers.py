"""A table with the clean-up commands, and Java's view of what it needs."""

import os
import time
from pathlib import Path

from iceberg.helpers import Table

COLUMNS = "id BIGINT, k STRING, n INT, s STRUCT<a: INT>, at TIMESTAMP_NTZ"  # Those that Changes.java plays on.
TO_ONE = ("--retain-last", "1", "--older-than", "0s")


class Cleaned(Table):
    def __init__(self, upkeep, *arguments):
        super().__init__(*arguments)
        self.upkeep, self.folder = upkeep, Path(self.location)

    def append(self, *ids, **summary):
        java = self.java
        for id in ids:
            self.upkeep.append(java, id, summary)

    def ids(self, clause=""):
        return [id for (id,) in self.spark.rows(f"SELECT id FROM {self.name} {clause}")]

    def history(self):
        """The rows of every snapshot, by its id."""
        lines = (line.split(" ", 1) for line in self.upkeep.rowsBySnapshot(self.java).splitlines())
        return {int(id): rows for id, rows in lines}

    def refs(self):
        return {name: ref.snapshotId() for name, ref in dict(self.java.refs()).items()}

    def stored(self):
        """The files in the table's folder, but for the trash, checksums and the hint."""
        files = (path for path in self.folder.rglob("*") if path.is_file() and "_maintd-trash" not in path.parts)
        return {path for path in files if path.suffix != ".crc" and path.name != "version-hint.text"}

    def reachable(self):
        return {local(line) for line in self.upkeep.reachable(self.java).splitlines()}

    def age(self):
        old = time.time() - 10 * 86400
        for path in Path(self.catalog.warehouse).rglob("*"):
            os.utime(path, (old, old))

    def stray(self, name="data/stray.parquet"):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("stray")
        return path

    def expire_to_one(self, *flags, expect=0):
        return self.maintd("expire", self.name, *TO_ONE, *flags, expect=expect)

    def orphans(self, *flags, expect=0):
        self.age()
        return self.maintd("orphans", self.name, "--max-delete-ratio", "1", *flags, expect=expect)

    def merge(self):
        return self.maintd("compact", self.name, "-o", "min-input-files=2")

    def restore(self, run):
        return self.maintd("restore", self.name, "--run", run["run_id"])


def local(location):
    return Path("/" + location.removeprefix("file:").lstrip("/"))


def paths(result):
    return {local(file["path"]) for file in result["files"]}
