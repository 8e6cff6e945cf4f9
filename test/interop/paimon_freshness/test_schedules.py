"""Under a default rule, the daemon compacts a primary-key table when the table's own options say so."""

import re
import time
import urllib.request

import pytest

from daemon.helpers import TOKEN, Daemon
from default_rule.watch import look

COLUMNS = "id INT, v STRING"
TOP = 5


def write(table, commits: int = 1) -> None:
    """Each commit adds one small file, whose keys overlap those of all others."""
    seed = len(list(table.folder.glob("snapshot/snapshot-*")))
    table.write(seed, commits, 20, range(1000))


def with_a_top_level(table, options: dict) -> None:
    table.create(COLUMNS, options=options)
    table.write(0, 1, 3000, range(3000))
    table.compact("--full")


def levels_after_a_round(table) -> set[int]:
    assert table.maintd("run")["failures"] == []
    return table.levels()


def invisible_age(daemon: Daemon) -> float:
    request = urllib.request.Request(f"{daemon.url}/metrics", headers={"Authorization": f"Bearer {TOKEN}"})
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as reply:
        return float(re.search(r"^maintd_table_invisible_age_seconds\S+ (\S+)", reply.read().decode(), re.MULTILINE)[1])


@pytest.mark.parametrize(
    "options", [{"merge-engine": "first-row"}, {"deletion-vectors.enabled": "true"}], ids=["first-row", "vectors"]
)
def test_one_round_makes_every_row_visible(table, options):
    table.create(COLUMNS, options=options)
    table.spark.sql(f"INSERT INTO {table} VALUES (1, 'a'), (2, 'b'), (3, 'c')")
    assert table.rows() == []

    table.maintd("run")

    assert table.rows() == [(1, "a"), (2, "b"), (3, "c")]


def test_serve_reports_invisible_rows_and_does_not_wait_for_a_batch_writer(table, maintd):
    table.create(COLUMNS, options={"merge-engine": "first-row"})
    maintd("pause", str(table))
    daemon = Daemon(maintd)
    look(daemon, str(table))
    assert invisible_age(daemon) == 0

    write(table)
    assert look(daemon, str(table))["invisible_since"]
    age = invisible_age(daemon)
    time.sleep(0.3)
    assert 0 < age <= invisible_age(daemon) - 0.3

    daemon("resume", str(table))
    assert look(daemon, str(table))["invisible_since"] is None
    assert invisible_age(daemon) == 0
    assert table.levels() == {TOP}


def test_only_the_urgent_partition_goes_ahead_of_a_batch_writer(table, maintd):
    table.create("id INT, v STRING, day INT", "day", options={"force-lookup": "true", "primary-key": "id,day"})
    table.spark.sql(f"INSERT INTO {table} SELECT id, 'a', 0 FROM range(3000)")
    maintd("run")
    table.insert("(1, 'b', 0)")
    maintd("run")
    table.insert("(1, 'a', 1)")
    maintd.config["rules"][0]["options"] = {"threshold": {"full-after": "1ms"}}

    daemon = Daemon(maintd)

    assert "a batch job may be writing" in look(daemon, str(table))["why"]
    assert table.files("partition, level") == [("{0}", TOP - 1), ("{0}", TOP), ("{1}", TOP)]
    daemon.process.kill()
    assert levels_after_a_round(table) == {TOP}


def test_the_gentle_mode_counts_commits_and_ends_its_wait_when_the_writer_stops(table, maintd):
    gentle = {"merge-engine": "first-row", "lookup-compact": "gentle", "lookup-compact.max-interval": "6"}
    table.create("id INT, v STRING, day INT", "day", options={**gentle, "primary-key": "id,day"})

    def insert(day: int) -> None:
        table.spark.sql(f"INSERT INTO {table} VALUES (0, 'a', {day})")

    def visible_days() -> list[int]:
        maintd("run")
        return sorted({day for _, _, day in table.rows()})

    insert(day=0)
    assert visible_days() == []
    for day in range(1, 5):
        insert(day)
    assert visible_days() == []
    insert(day=5)
    assert visible_days() == [0]

    maintd.config["rules"][0]["options"] = {"threshold": {"cold-after": "1ms"}}  # Else the wait is a minute.
    assert visible_days() == [0, 1, 2, 3, 4, 5]


def test_a_table_that_is_not_write_only_is_left_to_its_writer_at_first(table, maintd):
    table.create(COLUMNS, options={"merge-engine": "first-row"})
    table.spark.sql(f"INSERT INTO {table} VALUES (1, 'a')")
    table.spark.sql(f"ALTER TABLE {table} SET TBLPROPERTIES ('write-only' = 'false')")
    daemon = Daemon(maintd)

    assert look(daemon, str(table))["state"] == "held"
    assert "not write-only" in str(maintd("inspect", table))
    assert table.levels() == {0}
    daemon.process.kill()
    assert levels_after_a_round(table) == {TOP}  # Whoever starts a round knows that the batch job has ended.


@pytest.mark.full
def test_what_a_writer_leaves_lying_becomes_visible_with_no_further_commit(table, maintd):
    gentle = {"merge-engine": "first-row", "lookup-compact": "gentle"}
    table.create(COLUMNS, options=gentle)
    write(table)
    table.spark.sql(f"ALTER TABLE {table} SET TBLPROPERTIES ('write-only' = 'false')")
    daemon = Daemon(maintd)
    assert look(daemon, str(table))["invisible_since"]

    daemon.until(lambda: daemon.get("tables")["tables"][0]["invisible_since"] is None, "compacting")

    assert table.levels() == {TOP}


def test_without_such_options_a_few_runs_stay(table):
    with_a_top_level(table, {})
    write(table, commits=3)
    assert levels_after_a_round(table) == {0, TOP}


def test_force_up_level_0(table):
    with_a_top_level(table, {"compaction.force-up-level-0": "true"})
    write(table)
    assert levels_after_a_round(table) == {TOP - 1, TOP}


@pytest.mark.parametrize(
    ("option", "unmet", "met"),
    [
        ("compaction.optimization-interval", "1 h", "1 ms"),
        ("compaction.total-size-threshold", "1 kb", "1 mb"),
        ("compaction.incremental-size-threshold", "1 mb", "100 b"),
        ("changelog-producer.compaction-interval", "1 h", "1 ms"),
    ],
)
def test_a_threshold_has_the_bucket_compacted_in_full(table, option, unmet, met):
    with_a_top_level(table, {option: unmet})
    write(table)
    assert levels_after_a_round(table) == {0, TOP}

    table.spark.sql(f"ALTER TABLE {table} SET TBLPROPERTIES ('{option}' = '{met}')")
    write(table)
    before = table.read()

    assert levels_after_a_round(table) == {TOP}
    assert table.read() == before
    assert [job for job in table.maintd("run")["jobs"] if job["job"] == "compact"] == []


def test_delta_commits_are_counted_across_smaller_compactions(table):
    with_a_top_level(table, {"full-compaction.delta-commits": "3", "compaction.force-up-level-0": "true"})
    assert levels_after_a_round(table) == {TOP}
    for _ in range(2):
        write(table)
        assert TOP - 1 in levels_after_a_round(table)
    write(table)
    assert levels_after_a_round(table) == {TOP}


def test_a_full_compaction_changelog_follows_each_commit(table, maintd):
    table.create(COLUMNS, options={"changelog-producer": "full-compaction"})
    daemon = Daemon(maintd)
    for value in "ab":
        table.spark.sql(f"INSERT INTO {table} VALUES (1, '{value}')")
        assert look(daemon, str(table))["invisible_since"] is None
        assert table.levels() == {TOP}

    produced = f"SELECT changelog_record_count FROM {table.system('snapshots')} WHERE commit_kind = 'COMPACT'"
    assert table.spark.rows(produced) == [(1,), (2,)]


def test_record_level_expiry_causes_no_job_of_its_own(table, maintd):
    expiring = {"record-level.expire-time": "1 d", "record-level.time-field": "at"}
    table.create("id INT, at INT", options={**expiring, "changelog-producer.compaction-interval": "1 ms"})
    now = int(time.time())
    table.spark.sql(f"INSERT INTO {table} VALUES (1, 1000), (2, {now})")

    maintd("run")

    assert table.rows() == [(2, now)]
    assert [due for due in maintd("run")["due"] if due["job"] == "compact"] == []
