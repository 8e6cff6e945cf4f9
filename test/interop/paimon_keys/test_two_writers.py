"""Two streams update one partial-update table, and the slower one's records belong inside older runs."""

import contextlib
from pathlib import Path

import pytest

from daemon.helpers import AT_ONCE, PATIENT, Daemon
from default_rule.watch import look


@contextlib.contextmanager
def two_writers(table, share_a_column: bool):
    options = {"merge-engine": "partial-update", **PATIENT["paimon"]}
    table.create("id INT, fast INT, slow INT, shared INT", options=options)
    # An old run that is far larger than what the streams write.
    table.spark.sql(f"INSERT INTO {table} SELECT id, hash(id), hash(id, 1), hash(id, 2) FROM range(30000)")
    table.compact("--full")
    writers = table.spark.load(Path(__file__).with_name("TwoWriters.java"))
    writers.open(str(table.folder), share_a_column)
    with contextlib.closing(writers):
        yield writers


def check_that_no_compaction_changed_a_row(table) -> None:
    query = f"SELECT snapshot_id FROM {table.system('snapshots')} WHERE commit_kind = 'COMPACT'"
    for (id,) in table.spark.rows(query):
        assert table.rows(f"VERSION AS OF {id} WHERE id < 50") == table.rows(f"VERSION AS OF {id - 1} WHERE id < 50")


@pytest.mark.parametrize("share_a_column", [pytest.param(False, marks=pytest.mark.full), True])
def test_the_daemon_keeps_the_bucket_at_its_trigger(table, maintd, share_a_column):
    with two_writers(table, share_a_column) as writers:
        maintd.config["rules"] = [{"tables": "*", "options": AT_ONCE}]
        daemon = Daemon(maintd)
        for _ in range(12):
            writers.checkpoint()
            look(daemon, str(table))
            assert len(table.files()) <= 5

    assert [job for job in daemon.jobs() if job["state"] == "failed"] == []
    check_that_no_compaction_changed_a_row(table)


@pytest.mark.full
@pytest.mark.parametrize("share_a_column", [False, True])
def test_a_full_compaction_gives_way_only_to_records_that_would_change_a_row(table, share_a_column):
    with two_writers(table, share_a_column) as writers:
        for _ in range(5):
            writers.checkpoint()
        writers.start(100)
        logs, codes = "", []
        for _ in range(15):
            codes.append(table.maintd.run("compact", table, "--full")[0])
            logs += table.maintd.stderr

    assert ("planning again" in logs) == share_a_column
    assert set(codes) <= {0, 3} and codes.count(0) >= (8 if share_a_column else 15)
    check_that_no_compaction_changed_a_row(table)
