"""A statistics file that storage has lost or cut short is made again, or dropped."""

import os
from pathlib import Path

import pytest

from daemon.helpers import Daemon
from default_rule.watch import look
from iceberg_statistics.test_sketches import agreed_counts

COUNTS = {"id": 10, "s": 3}
LOSSES = {"missing": Path.unlink, "truncated": lambda path: os.truncate(path, path.stat().st_size // 2)}


def statistics_files(t) -> dict[str, Path]:
    java = t.java
    listed = {"columns": java.statisticsFiles(), "partitions": java.partitionStatisticsFiles()}
    return {kind: Path(file.path().removeprefix("file:")) for kind, files in listed.items() for file in files}


@pytest.fixture
def t(create):
    """A table with both kinds of statistics, by Spark."""
    t = create("id INT, s STRING PARTITIONED BY s")
    t.sql("INSERT INTO {t} SELECT id, string(id % 3) FROM range(0, 10, 1, 1)")
    t.call("compute_table_stats")
    t.call("compute_partition_stats")
    return t


def test_analyze_makes_each_file_again(t, oracle, maintd):
    partitions = list(oracle.partitions(t.java))
    for kind in ("columns", "partitions"):
        for lose in LOSSES.values():
            lose(statistics_files(t)[kind])
            maintd("check", t.name, expect=7)
            maintd("inspect", t.name)

            [made] = maintd("analyze", t.name)["files"]
            assert Path(made.removeprefix("file:")) == statistics_files(t)[kind]
            assert agreed_counts(t, oracle) == COUNTS
            assert list(oracle.partitions(t.java)) == partitions
            assert maintd("analyze", t.name)["files"] == []
            maintd("check", t.name)


def test_drop_missing_drops_lost_files_of_any_snapshot_without_making_one(t, maintd):
    old = statistics_files(t)
    t.insert("(10, '0')")
    snapshot = t.snapshot
    LOSSES["missing"](old["columns"])
    LOSSES["truncated"](old["partitions"])

    planned = maintd("check", t.name, "--drop-missing", "--dry-run")
    assert statistics_files(t) == old
    dropped = maintd("check", t.name, "--drop-missing")
    assert dropped["files"] == planned["files"]
    assert [file["reason"] for file in dropped["files"]] == ["statistics: not found", "partition statistics: damaged"]
    assert (dropped["rows_dropped"], t.snapshot, statistics_files(t)) == (0, snapshot, {})
    maintd("check", t.name)
    assert maintd("check", t.name, "--drop-missing")["files"] == []
    t.call("compute_partition_stats")  # It would build on the earlier file.


@pytest.mark.full
def test_the_daemon_makes_them_again(t, oracle, maintd):
    for path in statistics_files(t).values():
        path.unlink()
    maintd.config["rules"] = [{"tables": "*", "jobs": ["analyze"], "options": {"threshold": {"quiet-for": "1ms"}}}]
    daemon = Daemon(maintd)
    assert look(daemon, t.name)["state"] == "healthy"
    assert agreed_counts(t, oracle) == COUNTS
    maintd("check", t.name)
