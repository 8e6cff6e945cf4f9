"""A table in a catalog that a database or a metastore serves."""

import json
import time
import uuid
from collections.abc import Callable
from pathlib import Path

import pytest

from harness import databases, tools
from metastores.gate import Gate

RIVAL = Path(__file__).with_name("Rival.java")
COMPACT = ("-o", "rewrite-all=true")

PATIENT_WRITERS = {
    "paimon": {"write-only": "true", "commit.max-retries": "100", "commit.max-retry-wait": "50 ms"},
    "iceberg": {"commit.retry.num-retries": "100", "commit.retry.max-wait-ms": "100"},
}


def on(*kinds: str):
    """Runs a test for each FORMAT-SERVER. Those on MySQL and Hive are `full`."""
    marked = [pytest.param(k, marks=[pytest.mark.full] if k.endswith(("mysql", "hive")) else []) for k in kinds]
    return pytest.mark.parametrize("kind", marked)


def until(condition: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline, f"still waiting for {what}"
        time.sleep(0.02)


class Table:
    """A table with the ids 0 to 2 in three files. It is on MinIO unless it is `local`."""

    def __init__(self, request, kind: str, *, local=False, properties=None, options=None):
        self.spark, self.maintd = request.getfixturevalue("spark"), request.getfixturevalue("maintd")
        self.format, self.server = kind.split("-")
        self._request = request
        # The metastore has no keys to MinIO, which only Paimon can keep it from needing.
        self.bucket = None if local or kind == "iceberg-hive" else request.getfixturevalue("bucket")
        type, self.uri, own = self._connection()
        self.catalog = self.spark.served_catalog(self.format, type, self.uri, own | (properties or {}), self.bucket)
        self.maintd.add_catalog(self.catalog)
        self.settings = self.maintd.config["catalogs"][self.catalog.name]

        self.name = f"t_{uuid.uuid4().hex[:8]}"  # A metastore has one namespace for all tests.
        if type == "hive":  # Where `db` lies, the first test has decided.
            self.database = self.catalog.name
            self.spark.sql(f"CREATE NAMESPACE {self.catalog}.{self.database}")
        else:
            self.database = "db"
        pairs = ", ".join(f"'{k}' = '{v}'" for k, v in (PATIENT_WRITERS[self.format] | (options or {})).items())
        self.spark.sql(f"CREATE TABLE {self} (id INT) USING {self.format} TBLPROPERTIES ({pairs})")
        for id in range(3):
            self.append(id).finish()

    def _connection(self) -> tuple[str, str, dict]:
        own = {"lock-check-max-sleep": "200 ms"} if self.format == "paimon" else {}
        if self.server == "hive":
            own |= {"location-in-properties": "true"} if self.bucket else {}
            return "hive", self._request.getfixturevalue("metastore"), own
        if self.server == "sqlite":  # Paimon keeps connections by URI, and a warm JVM outlives this file.
            return "sql", f"jdbc:sqlite:{self._request.getfixturevalue('tmp_path')}/{uuid.uuid4().hex}.db", own
        if self.server == "mysql":
            self.rival().registerDriver(tools.classpath("mysql"), "com.mysql.cj.jdbc.Driver")
        database = self._request.getfixturevalue(self.server)
        own |= {"catalog-key": f"key-{uuid.uuid4().hex[:8]}"} if self.format == "paimon" else {}
        return "sql", database.uri, own | database.login

    def __str__(self) -> str:
        return f"{self.catalog}.{self.database}.{self.name}"

    def java(self, branch: str | None = None):
        table = (self.spark.paimon_table if self.format == "paimon" else self.spark.iceberg_table)(str(self))
        return table.switchToBranch(branch) if branch else table

    @property
    def folder(self) -> str:
        return str(self.java().location() if self.format == "iceberg" else self.java().location().toString())

    def rival(self):
        rival = self.spark.load(RIVAL)
        self._request.addfinalizer(rival.finish)
        return rival

    def append(self, first: int, count: int = 1):
        rival = self.rival()
        rival.append(self.java(), first, count)
        return rival

    def hold_lock(self, java_table=None):
        rival = self.rival()
        rival.holdLock(java_table or self.java())
        until(rival.holding, "Java to get the lock")
        return rival

    def sql(self, statement: str) -> str | None:
        """Runs a statement in the catalog's database."""
        return self.rival().sql(self.uri, databases.USER, databases.PASSWORD, statement)

    def ids(self) -> list[int]:
        return [id for (id,) in self.spark.rows(f"SELECT id FROM {self}")]

    def file_count(self) -> int:
        files = f"{self}.files" if self.format == "iceberg" else f"{self.catalog}.{self.database}.`{self.name}$files`"
        return self.spark.value(f"SELECT count(*) FROM {files}")

    def compact(self, *args: object, expect: int = 0) -> dict:
        return self.maintd("compact", self, *COMPACT, *args, expect=expect)

    def start_compaction(self, *args: object):
        return self.maintd.start("--json", "compact", self, *COMPACT, *args)

    def gate(self) -> Gate:
        """Stops maintd at the request that publishes, which it sends under the lock."""
        if self.format == "iceberg":
            gate = Gate(self.uri, b"alter_table")
            self.settings["uri"] = gate.uri
        else:
            gate = Gate(self.bucket.endpoint, rb"^PUT \S+/snapshot/snapshot-")
            self.settings["properties"]["s3.endpoint"] = gate.uri
        return gate


def wait_until_blocked(compaction) -> None:
    compaction.wait_until(lambda: "waiting for the table's lock" in compaction.stderr, "waiting for the lock")


def snapshot_ids(compaction) -> list[str]:
    compaction.wait()
    return json.loads(compaction.stdout)["snapshot_ids"]
