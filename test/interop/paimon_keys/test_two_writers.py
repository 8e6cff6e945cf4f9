"""Two streams update one partial-update table, and the slower one's records belong inside older runs."""

import contextlib
from pathlib import Path

import pytest

from daemon.helpers import AT_ONCE, PATIENT, Daemon
from default_rule.watch import look

OLD_ROWS = 30_000


@contextlib.contextmanager
def two_writers(table, has_groups: bool):
    options = {"merge-engine": "partial-update", **PATIENT["paimon"]}
    if has_groups:
        options |= {f"fields.{writer}.sequence-group": f"{writer}_value" for writer in ("fast", "slow")}
    table.create("id INT, fast INT, fast_value INT, slow INT, slow_value INT", options=options)
    # An old run that is far larger than what the streams write.
    table.spark.sql(f"INSERT INTO {table} SELECT id, 0, hash(id), 0, hash(id, 1) FROM range({OLD_ROWS})")
    table.compact("--full")
    writers = table.spark.load(Path(__file__).with_name("TwoWriters.java"))
    writers.open(str(table.folder))
    with contextlib.closing(writers):
        yield writers


def check_that_no_compaction_changed_a_row(table) -> None:
    query = f"SELECT snapshot_id FROM {table.system('snapshots')} WHERE commit_kind = 'COMPACT'"
    for (id,) in table.spark.rows(query):
        before, after = (table.rows(f"VERSION AS OF {each} WHERE fast + slow > 0") for each in (id - 1, id))
        assert before == after


@pytest.mark.parametrize("has_groups", [False, pytest.param(True, marks=pytest.mark.full)])
def test_the_daemon_keeps_the_bucket_at_its_trigger(table, maintd, has_groups):
    with two_writers(table, has_groups) as writers:
        maintd.config["rules"] = [{"tables": "*", "options": AT_ONCE}]
        daemon = Daemon(maintd)
        for _ in range(12):
            writers.checkpoint()
            look(daemon, str(table))
            assert len(table.files()) <= 5

    assert [job for job in daemon.jobs() if job["state"] == "failed"] == []
    check_that_no_compaction_changed_a_row(table)


@pytest.mark.full
def test_a_full_compaction_commits_beside_late_records_that_change_no_row(table):
    """A sequence group gives the same row in any order."""
    with two_writers(table, has_groups=True) as writers:
        writers.start(50)
        overtaken = 0
        for _ in range(100):
            for id in table.compact("--full")["snapshot_ids"]:
                overtaken += table.snapshot(id)["totalRecordCount"] > OLD_ROWS
            assert "planning again" not in table.maintd.stderr
            if overtaken == 5:
                break

    assert overtaken == 5
    check_that_no_compaction_changed_a_row(table)


@pytest.mark.full
def test_a_full_compaction_takes_in_late_records_that_would_change_a_row(table):
    """Without sequence groups, a merged record would outrank the slow writer's next one."""
    with two_writers(table, has_groups=False) as writers:
        writers.start(300)
        for _ in range(200):
            code, _ = table.maintd.run("compact", table, "--full")
            assert code in (0, 3)
            if recovered := code == 0 and "planning again" in table.maintd.stderr:
                break

    assert recovered
    check_that_no_compaction_changed_a_row(table)
