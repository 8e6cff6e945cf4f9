"""A table that Spark and the Java libraries write, for these tests and for `make bench-live`."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from py4j.java_gateway import JavaObject

from harness.spark import Catalog, Spark

# What the guide asks of a table. Retries and all other settings of the writers stay at their defaults.
REQUIRED = {"paimon": {"write-only": "true"}, "iceberg": {}}
MERGE_ON_READ = {"paimon": {"deletion-vectors.enabled": "true"}, "iceberg": {"write.merge.mode": "merge-on-read"}}
FILE_FORMAT_KEY = {"paimon": "file.format", "iceberg": "write.format.default"}
ROWS_IN_A_FILE = 1000
NEW_ROW = "id, 0 AS version, sha2(CAST(id AS STRING), 256) AS payload"


class Commit(NamedTuple):
    time: float  # In seconds since the epoch.
    live_files: int  # Data files, and Iceberg's delete files.
    kind: str  # "write", "compaction", or "tidying" if it only drops dangling deletes or merges manifests.

    @property
    def is_write(self) -> bool:
        return self.kind == "write"

    @property
    def is_compaction(self) -> bool:
        return self.kind == "compaction"


class Events:
    """It should have the ids from `first_id` up to `next_id`, and versions that add up to `updates`."""

    def __init__(self, spark: Spark, catalog: Catalog, name: str = "t"):
        self.spark = spark
        self.catalog = catalog
        self.format = catalog.format
        self.short_name = f"db.{name}"
        self.name = catalog.table(name)
        self.first_id = 0
        self.next_id = 0
        self.updates = 0
        self._library = spark.load(Path(__file__).with_name("Events.java"))

    def create(self, properties: Mapping[str, object] | None = None) -> "Events":
        columns = "id BIGINT NOT NULL, version INT, payload STRING"
        pairs = sql_pairs({"comment": "events", **REQUIRED[self.format], **(properties or {})})
        self.spark.sql(f"CREATE TABLE {self.name} ({columns}) USING {self.format} TBLPROPERTIES ({pairs})")
        return self

    @cached_property
    def java(self) -> JavaObject:
        return getattr(self.spark, f"{self.format}_table")(self.name)

    def set_file_format(self, file_format: str) -> None:
        pairs = sql_pairs({FILE_FORMAT_KEY[self.format]: file_format})
        self.spark.sql(f"ALTER TABLE {self.name} SET TBLPROPERTIES ({pairs})")

    def append(self, rows: int = ROWS_IN_A_FILE) -> int:
        """Commits one file through the Java library, which is many times faster than Spark. Returns its size."""
        size = self._library.write(self.java, self.next_id, self.next_id + rows, False)
        self.next_id += rows
        return size

    def overwrite(self, rows: int) -> None:
        self._library.write(self.java, self.next_id, self.next_id + rows, True)
        self.first_id = self.next_id
        self.next_id += rows

    def insert(self, files: int, into: str | None = None) -> None:
        """Has Spark commit so many files at once."""
        end = self.next_id + files * ROWS_IN_A_FILE
        ids = f"range({self.next_id}, {end}, 1, {files})"
        self.spark.sql(f"INSERT INTO {into or self.name} SELECT {NEW_ROW} FROM {ids}")
        self.next_id = end

    def merge(self) -> None:
        """Has Spark update 100 rows of the newest file."""
        source = f"SELECT id FROM range({self.next_id - 100}, {self.next_id})"
        update = "WHEN MATCHED THEN UPDATE SET t.version = t.version + 1"
        self.spark.sql(f"MERGE INTO {self.name} t USING ({source}) s ON t.id = s.id {update}")
        self.updates += 100

    def create_branch(self) -> str:
        """Starts the branch `audit` at the head of main, and returns the name to insert into."""
        if self.format == "iceberg":
            self.spark.sql(f"ALTER TABLE {self.name} CREATE BRANCH audit")
            return f"{self.name}.branch_audit"
        self.spark.sql(f"CALL {self.catalog}.sys.create_tag(table => '{self.short_name}', tag => 'base')")
        self.spark.sql(f"CALL {self.catalog}.sys.create_branch('{self.short_name}', 'audit', 'base')")
        database, table = self.short_name.split(".")
        return f"{self.catalog}.{database}.`{table}$branch_audit`"

    def write_to_branch(self, files: int) -> None:
        self.insert(files, into=self.create_branch())

    def publish(self) -> None:
        """Fast-forwards main to `audit`, and leaves that branch in place."""
        if self.format == "iceberg":
            self.spark.sql(f"CALL {self.catalog}.system.fast_forward('{self.short_name}', 'main', 'audit')")
        else:
            self.spark.sql(f"CALL {self.catalog}.sys.fast_forward('{self.short_name}', 'audit')")

    def history(self, since: float = 0) -> list[Commit]:
        """The commits on main, oldest first, starting with the one that was current at `since`."""
        lines = self._library.history(self.java, int(since * 1000)).splitlines()
        return [Commit(int(millis) / 1000, int(files), kind) for millis, files, kind in map(str.split, lines)]

    def compactions(self) -> list[Commit]:
        return [commit for commit in self.history() if commit.is_compaction]

    def live_files(self) -> int:
        return self.history(since=2**40)[-1].live_files

    def snapshot_count(self) -> int:
        return self._library.snapshotCount(self.java)

    def middle_row(self) -> str:
        """A condition that selects one row."""
        return f"id = {(self.first_id + self.next_id) // 2}"

    def check_rows(self) -> None:
        ids = range(self.first_id, self.next_id)
        wanted = (len(ids), len(ids), sum(ids), self.updates)
        [found] = self.spark.sql(f"SELECT count(*), count(DISTINCT id), sum(id), sum(version) FROM {self.name}")
        if found != wanted:
            raise AssertionError(f"{self.name} has (rows, ids, sum of ids, updates) = {found}, wanted {wanted}")


def sql_pairs(properties: Mapping[str, object]) -> str:
    return ", ".join(f"'{key}' = '{value}'" for key, value in properties.items())
