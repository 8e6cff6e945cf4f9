"""Tables that Java writes once, and that are put back before each job.

Iceberg's metadata holds absolute paths, so a copy is good only in the place of the original.
"""

import contextlib
import hashlib
import os
import shutil
import sqlite3
import time
import uuid
from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from harness import tools

FEEDER = tools.INTEROP / "daemon" / "Feeder.java"
DAY = 24 * 3600


@dataclass(frozen=True)
class State:
    """What a job has made of a table, without the names and the times that differ from run to run."""

    rows: dict[str, list[tuple]]  # By branch, as Java reads them.
    snapshots: int | None
    kept: frozenset[str]  # Of the original files.
    added: Counter  # New files, by folder and suffix.
    partitions: list[dict] | None  # Of a format table, as its catalog has them.

    @property
    def has_trash(self) -> bool:
        return any(folder.startswith("_maintd-trash") for folder, _ in self.added)


class Table:
    """A Paimon or an Iceberg table in a filesystem catalog."""

    def __init__(self, spark, catalog, name: str):
        self.spark, self.catalog = spark, catalog
        self.name, self.folder = catalog.table(name), Path(catalog.location(name))
        self.branches: list[str] = []

    def create(self, columns: str = "id INT, n INT", clauses: str = "", options: dict | None = None) -> None:
        options = ({"write-only": "true"} if self.catalog.format == "paimon" else {}) | (options or {})
        pairs = ", ".join(f"'{key}' = '{value}'" for key, value in options.items())
        properties = f"TBLPROPERTIES ({pairs})" if options else ""
        self.spark.sql(f"CREATE TABLE {self.name} ({columns}) USING {self.catalog.format} {clauses} {properties}")

    def java(self):
        return getattr(self.spark, f"{self.catalog.format}_table")(self.name)

    def feed(self, numbers: range, keys: int = 2**30) -> None:
        """Commits a file with the row (n % keys, n) for each n."""
        commit, java = getattr(self.spark.load(FEEDER), self.catalog.format), self.java()
        for n in numbers:
            commit(java, n, n + 1, keys)

    def create_branch(self, name: str) -> None:
        if self.catalog.format == "paimon":
            self.java().createTag(f"{name}-origin")
            self.java().createBranch(name, f"{name}-origin")
        else:
            self.java().manageSnapshots().createBranch(name).commit()
        self.branches.append(name)

    def save(self, backup: Path) -> None:
        self._backup = backup
        shutil.copytree(self.folder, backup / "files")
        self._original = frozenset(self._files())

    def put_back(self) -> None:
        shutil.rmtree(self.folder)
        shutil.copytree(self._backup / "files", self.folder)

    def contents(self) -> dict:
        """Changes if any byte of the table does."""
        return {name: hashlib.sha256((self.folder / name).read_bytes()).hexdigest() for name in self._files()}

    def state(self) -> State:
        files = self._files()
        added = Counter(_kind(name) for name in files - self._original)
        return State(self._rows(), self._snapshots(), self._original & files, added, self._partitions())

    def _files(self) -> set[str]:
        return {str(path.relative_to(self.folder)) for path in self.folder.rglob("*") if path.is_file()}

    def _rows(self) -> dict[str, list[tuple]]:
        catalog, database, name = self.name.split(".")
        spelling = "{}.{}.`{}$branch_{}`" if self.catalog.format == "paimon" else "{}.{}.{}.branch_{}"
        sources = {"main": self.name} | {b: spelling.format(catalog, database, name, b) for b in self.branches}
        return {branch: self.spark.rows(f"SELECT * FROM {source}") for branch, source in sources.items()}

    def _snapshots(self) -> int | None:
        if self.catalog.format == "paimon":
            return self.java().snapshotManager().snapshotCount()
        return self.java().snapshots().size()

    def _partitions(self) -> list[dict] | None:
        return None


class FormatTable(Table):
    """A folder of Parquet files, whose partitions are in the SQLite file `database` of a managed catalog."""

    def __init__(self, spark, catalog, name: str, database: Path):
        super().__init__(spark, catalog, name)
        self._database = database

    def create(self, columns: str, clauses: str) -> None:
        managed = "TBLPROPERTIES ('metastore.partitioned-table' = 'true')"
        self.spark.sql(f"CREATE TABLE {self.name} ({columns}) USING parquet {clauses} {managed}")
        self.folder = Path(self.java().location().removeprefix("file:"))

    def save(self, backup: Path) -> None:
        super().save(backup)
        _copy_database(self._database, backup / "catalog.db")

    def put_back(self) -> None:
        super().put_back()
        _copy_database(self._backup / "catalog.db", self._database)

    def contents(self) -> dict:
        return super().contents() | {"the catalog's partitions": self._partitions()}

    def _rows(self) -> dict[str, list[tuple]]:
        return {"main": self.spark.rows(f"SELECT * FROM {self.name}")}

    def _snapshots(self) -> None:
        return None

    def _partitions(self) -> list[dict]:
        catalog, database, name = self.name.split(".")
        java = self.spark.session.sessionState().catalogManager().catalog(catalog).paimonCatalog()
        listed = java.listPartitions(self.spark.jvm.org.apache.paimon.catalog.Identifier.create(database, name))
        figures = [{"dt": p.spec()["dt"], "record_count": p.recordCount(), "file_count": p.fileCount()} for p in listed]
        return sorted(figures, key=lambda partition: partition["dt"])


def _kind(name: str) -> tuple[str, str]:
    path = Path(name)
    if path.parts[0] == "_maintd-trash":  # Every name in it has the id of a run.
        return path.parts[0], ""
    return str(path.parent), path.suffix


def _copy_database(source: Path, target: Path) -> None:
    """Goes through SQLite, as the daemons have the catalog open."""
    with contextlib.closing(sqlite3.connect(source)) as old, contextlib.closing(sqlite3.connect(target)) as new:
        old.backup(new)


def six_commits(table: Table) -> None:
    table.create()
    table.feed(range(6))


def with_a_branch(table: Table) -> None:
    """Six commits, of which the branch `audit` has the first three."""
    table.create()
    table.feed(range(3))
    table.create_branch("audit")
    table.feed(range(3, 6))


def keyed_with_a_branch(table: Table) -> None:
    """The same, with two keys."""
    table.create(options={"primary-key": "id", "bucket": 1})
    table.feed(range(3), keys=2)
    table.create_branch("audit")
    table.feed(range(3, 6), keys=2)


def with_orphans(table: Table) -> None:
    """One orphan is past the default age of three days, and one is not."""
    six_commits(table)
    live = next(table.folder.glob("*/*.parquet"))
    for days in (2, 4):
        orphan = shutil.copy(live, live.with_name(f"data-{uuid.uuid4()}-0.parquet"))
        then = time.time() - days * DAY
        os.utime(orphan, (then, then))


def with_old_partitions(table: Table) -> None:
    """One partition is past its time everywhere, one in UTC but not yet in GMT-12, and one nowhere."""
    table.create("id INT, dt STRING", "PARTITIONED BY (dt)", {"partition.expiration-time": "1 d"})
    now = datetime.now(UTC)
    rows = ", ".join(f"({hours}, '{now - timedelta(hours=hours):%Y-%m-%d %H}:00:00')" for hours in (100, 30, 0))
    table.spark.sql(f"INSERT INTO {table.name} VALUES {rows}")


def with_an_expired_tag(table: Table) -> None:
    six_commits(table)
    table.java().createTag("brief", 1, table.spark.jvm.java.time.Duration.ofMillis(1))


def with_a_moved_directory(table: FormatTable) -> None:
    """The catalog has the partitions a and b, and the folder has a and c."""
    table.create("id INT, dt STRING", "PARTITIONED BY (dt)")
    table.spark.sql(f"INSERT INTO {table.name} VALUES (1, 'a'), (2, 'b')")
    (table.folder / "dt=b").rename(table.folder / "dt=c")
