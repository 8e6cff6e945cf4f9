"""A partition that is being written keeps few files, and is not rewritten over and over."""

import statistics
from pathlib import Path

import pytest

from daemon.helpers import Daemon
from default_rule.watch import look


# Merging everything at every fifth file would rewrite 12 times the bytes of 100 appends, and 38 times those of 300.
@pytest.mark.parametrize("appends", [100, pytest.param(300, marks=pytest.mark.full)])
def test_small_appends_are_rewritten_at_most_six_times_and_leave_few_files(table, maintd, appends):
    table.create()
    daemon = Daemon(maintd, interval="20ms")

    ingested = 0
    for _ in range(appends):
        ingested += table.append()
        look(daemon, table.name)  # A daemon that lagged behind would rewrite less than it chooses to.
    mean_files = statistics.mean(commit.live_files for commit in table.history() if not commit.is_compaction)

    daemon.process.kill()
    maintd.config["rules"][0]["options"] = {"threshold": {"cold-after": "1s"}}
    daemon = Daemon(maintd)
    daemon.until(lambda: table.live_files() == 1, "the last merge of the cold partition")

    # Nothing has expired, so every file that was ever written is still there.
    stored = sum(path.stat().st_size for path in Path(table.catalog.location("t")).rglob("*.parquet"))
    assert 1 <= (stored - ingested) / ingested <= 6
    assert mean_files <= 15
    assert [job for job in daemon.jobs() if job["state"] == "failed"] == []
    table.check_rows()


@pytest.mark.parametrize("zone", ["America/Los_Angeles", "Asia/Tokyo"])
def test_a_partition_goes_cold_by_the_clock_whatever_the_writers_time_zone(spark, table, maintd, zone):
    table.create()
    zones = spark.jvm.java.util.TimeZone
    usual = zones.getDefault()
    zones.setDefault(zones.getTimeZone(zone))
    try:
        table.append()
        for _ in range(2):  # The first run counts the table afresh, and the second goes on from there.
            table.append()
            assert maintd("run")["due"] == []
    finally:
        zones.setDefault(usual)

    maintd.config["rules"][0]["options"] = {"threshold": {"cold-after": "1ms"}}
    maintd("run")
    assert table.live_files() == 1
