"""Seeded histories read the same in Java at every snapshot after their deletes are compacted."""

import random
from pathlib import Path

import pytest

from harness.rows import sort_rows
from harness.spark import SparkError
from iceberg.helpers import Table, contents
from iceberg_deletes.helpers import deletes, merge_on_read, option_flags, rows_with_lineage
from iceberg_deletes.test_histories import COLUMNS, seeds
from iceberg_rest.conftest import on_disk  # noqa: F401
from iceberg_rest.gateway import Gateway

# Changes.play explains the letters.
STEPS = "aaUUuEEegppPPccsw"
LATE_STEPS = "aUEEgppPPPcsw"
# Pages and row groups of a few rows, so that matching has some to rule out.
SMALL_PAGES = {
    "write.parquet.page-row-limit": 4,
    "write.parquet.row-group-size-bytes": 300,
    "write.parquet.row-group-check-min-record-count": 4,
    "write.parquet.row-group-check-max-record-count": 4,
    "write.parquet.bloom-filter-enabled.column.id": "true",
    "write.parquet.bloom-filter-max-bytes": 64,
}
# The planner rewrites a few files, and the others have their deletes compacted.
MIXED = option_flags({"min_input_files": 2, "max_files_to_rewrite": 3, "compact_deletes_threshold": 1})
PARTIAL = option_flags({"partial_progress.enabled": "true", "partial_progress.max_commits": 3})
CONFLICT, PARTLY_DONE = 3, 5


class History:
    """A table whose seed decides among version 2, version 3 and an upgrade."""

    def __init__(self, spark, maintd, changes, catalog, seed):
        self.changes, self.dice = changes, random.Random(seed)
        self.snapshots = spark.load(Path(__file__).with_name("Snapshots.java"))
        properties = merge_on_read(3 if seed % 3 == 1 else 2, self.dice.choice(["file", "partition"]))
        properties |= {"commit.manifest.min-count-to-merge": 8, "commit.retry.min-wait-ms": 1}
        self.t = Table(spark, maintd, catalog, COLUMNS, properties | (SMALL_PAGES if seed % 4 < 2 else {}))
        self.java, self.is_upgraded = self.t.java, seed % 3 == 2
        self.play("s" * (seed % 2) + "aa" + self.draw(STEPS, 8))

    def draw(self, steps, count):
        return "".join(self.dice.choices(steps, k=count))

    def play(self, steps):
        print("steps:", steps)
        self.changes.play(self.java, self.dice.getrandbits(31), steps)

    def equality_deletes(self):
        return {path for path, content in deletes(self.t, "file_path, content") if content == 2}

    def compact(self, *flags, codes=(0,)):
        """Checks what must hold after any compaction."""
        replaces, stored = self.snapshots.check(self.java), self.stored_files()

        code, result = self.t.maintd.run("compact", self.t.name, *flags)

        print("compact:", flags, code, {key: value for key, value in result.items() if value and key != "skipped"})
        assert code in codes, result
        assert stored.items() <= self.stored_files().items()
        added = self.snapshots.check(self.java) - replaces
        assert added == len(result.get("snapshot_ids", [])) or code == PARTLY_DONE
        self.changes.audit(self.java)
        return result

    def stored_files(self):
        return {path: sha for path, sha in contents(self.t.location).items() if "version-hint" not in path.name}

    def compact_deletes(self, *flags):
        """Compacts the head's deletes, which leaves nothing for a second run."""
        data_files = self.snapshots.dataFiles(self.java)

        self.compact("--deletes-only", *flags)

        assert self.snapshots.dataFiles(self.java) == data_files
        self.snapshots.checkTidy(self.java)
        assert self.changes.dangling(self.java) == 0
        stored = self.stored_files()
        assert self.t.maintd("compact", self.t.name, "--deletes-only")["snapshot_ids"] == []
        assert self.stored_files() == stored

    def drop_a_key_column(self):
        """Spark cannot read the table from then on, until the deletes that compare that column are gone."""
        self.changes.addColumn(self.java, None, "doomed", "int", None)
        self.play("axE")
        last = self.java.schema().columns().size() - 1
        before = sort_rows(row[:last] + row[last + 1 :] for row in rows_with_lineage(self.t))
        self.t.sql("ALTER TABLE {t} DROP COLUMN doomed")
        self.compact_deletes()
        assert rows_with_lineage(self.t) == before

    def write_on_top(self):
        t = self.t
        rows = t.spark.rows(f"SELECT id, n FROM {t.name}")
        t.sql("DELETE FROM {t} WHERE id % 3 = 0")
        even = "(SELECT id FROM range(0, 99, 2))"
        t.sql(f"MERGE INTO {t.name} t USING {even} s ON t.id = s.id WHEN MATCHED THEN UPDATE SET n = 77")
        kept = [(id, n) for id, n in rows if id is None or id % 3]
        expected = sort_rows((id, 77 if id in range(0, 99, 2) else n) for id, n in kept)
        assert t.spark.rows(f"SELECT id, n FROM {t.name}") == expected

        before = rows_with_lineage(t)
        try:
            t.call("rewrite_position_delete_files", ", options => map('rewrite-all', 'true')")
        except SparkError as error:  # It puts partitions of several specs into one group, and then refuses that.
            assert "expected to have same spec id" in str(error)
        self.compact_deletes()
        # Unlike the procedure, the Java API removes a Puffin file of Java's as soon as one of its vectors is replaced.
        t.call("expire_snapshots", ", older_than => TIMESTAMP '2999-01-01 00:00:00'")
        assert rows_with_lineage(t) == before


@pytest.mark.parametrize("seed", seeds(0, 12))
def test_a_history_reads_the_same_and_java_writes_on_top(spark, maintd, changes, seed):
    h = History(spark, maintd, changes, spark.iceberg_catalog(), seed)
    h.compact("--deletes-only", "--where", "id < 20")
    h.play(h.draw(STEPS, 4) + "va" * h.is_upgraded + "E")
    before = rows_with_lineage(h.t)
    h.compact(*MIXED, *h.dice.choice([[], PARTIAL]))
    assert rows_with_lineage(h.t) == before

    h.play("a" + h.draw(STEPS, 4))
    h.compact_deletes(*h.dice.choice([[], PARTIAL]))
    h.drop_a_key_column()
    h.write_on_top()


@pytest.mark.parametrize("seed", [n if n == 2 else pytest.param(n, marks=pytest.mark.full) for n in range(12)])
def test_commits_that_land_after_the_scan_stay_in_force(spark, maintd, changes, seed):
    h = History(spark, maintd, changes, spark.iceberg_catalog(), 300 + seed)
    for round, flags in enumerate([["--deletes-only", *h.dice.choice([[], PARTIAL])], MIXED + PARTIAL]):
        h.play("aE" + h.draw(STEPS, 2))
        planned, scanned = h.t.snapshot, h.equality_deletes()
        h.play(h.draw(LATE_STEPS, 2) + "v" * (h.is_upgraded and round == 0) + h.draw(LATE_STEPS, 2) + "p")

        if round == 0:
            h.compact(*flags, "--snapshot", planned)
            assert scanned and not scanned & h.equality_deletes()
        else:  # A rewrite can conflict with a new equality delete.
            h.compact(*flags, "--snapshot", planned, codes=(0, CONFLICT, PARTLY_DONE))

    before = rows_with_lineage(h.t)
    h.compact_deletes()
    assert rows_with_lineage(h.t) == before


@pytest.mark.full
@pytest.mark.parametrize("seed", range(12))
def test_commits_that_land_between_attempts_stay_in_force(spark, maintd, changes, on_disk, seed):  # noqa: F811
    h = History(spark, maintd, changes, on_disk.catalog(spark), 600 + seed)

    def overtaken_by(steps):
        def commit_first(forward):
            h.play(steps)
            return forward()

        return commit_first

    with Gateway(on_disk.uri) as gateway:
        maintd.add_catalog(h.t.catalog, uri=gateway.uri)
        if h.is_upgraded:  # Position delete files that were written for version 2 must not get into version 3.
            h.play("aE")
            gateway.faults = [overtaken_by("vP")]
            h.compact("--deletes-only", codes=[CONFLICT])

        for flags in (["--deletes-only"], ["--deletes-only", *PARTIAL], MIXED):
            h.play("aE" + h.draw(STEPS, 2))
            scanned = h.equality_deletes()
            gateway.faults = [overtaken_by(h.draw(LATE_STEPS, 2) + "p") for _ in range(3)]

            if flags is MIXED:
                h.compact(*flags, codes=(0, CONFLICT))
            else:
                h.compact(*flags)
                assert not gateway.faults
                assert scanned and not scanned & h.equality_deletes()

        gateway.faults = []
        before = rows_with_lineage(h.t)
        h.compact_deletes()
        assert rows_with_lineage(h.t) == before
