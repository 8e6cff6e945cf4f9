"""Totals, tallies and merged manifests, against what Java's own scan finds."""

import random
from datetime import datetime
from pathlib import Path

import pytest

from paimon.helpers import Table

APPEND = {}
KEYED = {"primary-key": "p,id", "bucket": "2"}
VECTORS = {"deletion-vectors.enabled": "true"}


class History:
    """A table that Java and maintd take turns on."""

    def __init__(self, spark, maintd, options):
        self.table = Table.planned(spark, maintd).create("id INT, p STRING, v INT", "p", options)
        self.spark, self.maintd, self.options = spark, maintd, options
        self.api = spark.load(Path(__file__).parent / "PaimonTotals.java")
        self.random = random.Random(1)

    @property
    def java(self):
        return self.spark.paimon_table(str(self.table))

    def append(self, commits=2, java=None):
        self.api.append(java or self.java, self.random.getrandbits(30), commits, "primary-key" not in self.options)

    def overwrite(self):
        self.spark.sql(f"INSERT OVERWRITE {self.table} PARTITION (p = 'p0') VALUES (-1, 0)")

    def delete(self):
        self.spark.sql(f"DELETE FROM {self.table} WHERE id % 3 = {self.random.randrange(3)}")

    def roll_back(self):
        """Goes back to a tag, and then on under the same ids."""
        tag = f"tag{self.random.getrandbits(30)}"
        self.java.createTag(tag)
        self.append(1)
        self.maintd("partitions", self.table)
        self.java.rollbackTo(tag)
        self.append(2)

    def java_compact(self):
        self.table.call("compact")

    def java_compact_manifests(self):
        self.table.call("compact_manifest")

    def expire(self):
        self.table.expire()

    def ours(self, *command):
        """Runs a command that may commit: old snapshots stay as they are, and a new one has totals."""
        before = {path: path.read_bytes() for path in self.table.folder.glob("snapshot/snapshot-*")}
        result = self.maintd(*command, self.table)
        assert {path: path.read_bytes() for path in before} == before
        for path in set(self.table.folder.glob("snapshot/snapshot-*")) - set(before):
            assert {"numFiles", "totalFileSizeInBytes"} <= self.table.snapshot(path.name.split("-")[1]).keys()
        return result

    def compact(self):
        return self.ours("compact", "--full")

    def compact_manifests(self):
        result = self.ours("compact-manifests")
        assert self.ours("compact-manifests")["snapshot_ids"] == []
        return result

    def check_totals(self, *flags, java=None):
        lines = self.api.scanEverySnapshot(java or self.java)
        scanned = [(id, int(files), int(size)) for id, files, size in map(str.split, lines)]
        keys = ("id", "num_files", "total_file_size_in_bytes")
        recorded, derived = (
            [tuple(s[key] for key in keys) for s in self.maintd("snapshots", self.table, *flags, *more)["snapshots"]]
            for more in ([], ["--derive"])
        )
        assert derived == scanned
        assert all(got in (want, (want[0], None, None)) for got, want in zip(recorded, scanned, strict=True))
        return recorded

    def check_partitions(self, times=False):
        listed = self.maintd("partitions", self.table)["partitions"]
        assert self.maintd.stderr == ""
        columns = "`partition`, record_count, file_count, file_size_in_bytes, last_update_time"
        theirs = self.spark.rows(f"SELECT {columns} FROM {self.table.system('partitions')}")
        ours = sorted(
            (f"p={p['partition']['p'] or '__DEFAULT_PARTITION__'}", *(p[key] for key in columns.split(", ")[1:4]))
            for p in listed
        )
        assert ours == [row[:4] for row in theirs]
        if times:
            assert {datetime.fromisoformat(p["last_file_creation_time"]).replace(tzinfo=None) for p in listed} == {
                datetime.fromisoformat(row[4]).replace(tzinfo=None) for row in theirs
            }
        return listed


def test_totals_equal_a_full_scan_on_a_mixed_history(spark, maintd):
    h = History(spark, maintd, {"manifest.merge-min-count": "6"})
    h.append(4)
    h.check_partitions(times=True)
    assert len(h.compact()["snapshot_ids"]) == 1
    h.roll_back()
    h.check_partitions(times=True)
    h.overwrite()
    h.append(3)
    rows = h.table.rows()
    assert h.compact_manifests()["totals_seeded"]
    assert h.table.rows() == rows == h.table.rust_rows()
    assert h.table.rows("WHERE p IS NULL") == [row for row in rows if row[1] is None]
    h.compact()
    h.append(1)
    assert h.ours("analyze")
    h.append(1)
    h.check_partitions()
    assert {files is None for _, files, _ in h.check_totals()} == {True, False}

    rows = h.table.rows()
    h.java_compact_manifests()
    seeded = h.compact_manifests()
    assert (len(seeded["snapshot_ids"]), seeded["manifests_removed"]) == (1, 0)
    h.expire()
    h.check_totals()
    assert h.table.rows() == rows


def test_a_primary_key_tables_manifests_are_merged_and_its_runs_counted(spark, maintd):
    options = {"manifest.sidecar.enabled": "true", "write.sequence-number-init-mode": "snapshot"}
    h = History(spark, maintd, {**KEYED, **options})
    h.append(3)
    h.java_compact()
    h.append(2)
    rows = h.table.rows()
    runs = spark.rows(
        "SELECT max(runs) FROM (SELECT `partition` AS p, count_if(level = 0) + count(DISTINCT nullif(level, 0)) AS runs"
        f" FROM {h.table.system('files')} GROUP BY `partition`, bucket) GROUP BY p"
    )
    assert sorted((p["sorted_runs"],) for p in h.check_partitions()) == runs

    [id] = h.compact_manifests()["snapshot_ids"]
    assert h.table.snapshot(id)["properties"] == h.table.snapshot(int(id) - 1)["properties"] != {}
    assert h.table.rows() == rows
    h.table.insert(f"({rows[0][0]}, '{rows[0][1]}', 99)")
    h.check_totals()
    h.java_compact()
    h.expire()
    assert h.table.rows() == [(*rows[0][:2], 99), *rows[1:]]
    h.check_partitions()


def test_deleted_rows_are_counted_and_a_branch_stands_alone(spark, maintd):
    h = History(spark, maintd, VECTORS)
    h.append(3)
    for _ in range(2):
        h.delete()
        listed = h.check_partitions()
        assert sum(p["record_count"] - p["deleted_record_count"] for p in listed) == len(h.table.rows())
    assert sum(p["delete_file_count"] for p in listed) > 0

    h.java.createTag("fork")
    h.java.createBranch("side", "fork")
    side = h.java.switchToBranch("side")
    h.append(2, side)
    main, rows = h.check_totals(), h.table.rows("VERSION AS OF 'fork'")
    assert len(maintd("compact-manifests", h.table, "--branch", "side")["snapshot_ids"]) == 1
    on_side = h.check_totals("--branch", "side", java=side)
    assert on_side[-1][1] == maintd("inspect", h.table, "--branch", "side", "--no-plan")["num_files"]
    assert h.check_totals() == main
    h.compact_manifests()
    assert h.table.rows() == rows


def test_manifests_are_merged_beside_a_busy_writer(spark, maintd):
    h = History(spark, maintd, {"commit.max-retries": "1000"})
    h.append(2)
    h.api.startWriting(h.java)
    try:
        commits = 0
        while commits < 4:
            commits += len(maintd("compact-manifests", h.table)["snapshot_ids"])
            maintd("partitions", h.table)
    finally:
        written = h.api.stopWriting()
    assert [row[0] for row in h.table.rows()] == list(range(written))
    h.check_totals()
    h.check_partitions()


@pytest.mark.full
@pytest.mark.parametrize("options", [APPEND, KEYED, VECTORS], ids=["append", "keyed", "vectors"])
def test_seeded_histories(spark, maintd, options):
    h = History(spark, maintd, {**options, "manifest.merge-min-count": "5"})
    h.append()
    steps = [h.append, h.overwrite, h.delete, h.roll_back, h.java_compact, h.java_compact_manifests, h.expire]
    steps = 2 * [*steps, h.compact, h.compact_manifests]
    h.random.shuffle(steps)
    for step in steps:
        step()
        h.check_totals()
        h.check_partitions()
