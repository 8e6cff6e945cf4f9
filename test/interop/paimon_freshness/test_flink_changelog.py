"""Flink jobs write and read a table, and the daemon compacts it under a default rule."""

import json
import random
import time
from pathlib import Path

import pytest

from daemon.helpers import Daemon
from default_rule.events import sql_pairs
from default_rule.watch import look
from harness.process import Process

pytestmark = pytest.mark.full

KEYS = 1500
STRIDE = 7919  # A prime, so that the keys of one checkpoint are spread over the table.
DELETE_EVERY = 7
COLUMNS = "id INT, n INT, op STRING"
LOOKUP = {"changelog-producer": "lookup", "deletion-vectors.enabled": "true", "rowkind.field": "op", "bucket": "2"}


def start_flink(java, table, *statements: str) -> Process:
    catalog = f"CREATE CATALOG lake WITH ('type' = 'paimon', 'warehouse' = '{table.catalog.warehouse}')"
    return java.start(Path(__file__).with_name("FlinkJob.java"), "500 ms", catalog, *statements, engine="flink")


def start_writer(java, table, events: int) -> Process:
    """Streams the events n = 0, 1, …, of which each upserts or deletes one key."""
    source = {"connector": "datagen", "rows-per-second": 400}
    source |= {"fields.n.kind": "sequence", "fields.n.start": 0, "fields.n.end": events - 1}
    kind = f"CASE WHEN MOD(n, {DELETE_EVERY}) = 0 THEN '-D' ELSE '+I' END"
    return start_flink(
        java,
        table,
        f"CREATE TEMPORARY TABLE events (n INT NOT NULL) WITH ({sql_pairs(source)})",
        f"INSERT INTO lake.db.t SELECT MOD(n * {STRIDE}, {KEYS}), n, {kind} FROM events",
    )


def state_after(events: int) -> dict[int, int]:
    latest = {n * STRIDE % KEYS: n for n in range(events)}
    return {id: n for id, n in latest.items() if n % DELETE_EVERY}


def changes_of(consumer: Process) -> list[tuple[str, int, int]]:
    printed = (line.split() for line in consumer.lines() if line.startswith("change "))
    return [(kind, int(id), int(n)) for _, kind, id, n in printed]


def replay(changes: list[tuple[str, int, int]]) -> dict[int, int]:
    """Fails on a record that does not fit the state so far, as a lost or a repeated changelog has."""
    state, updating, newest = {}, set(), {}
    for kind, id, n in changes:
        if kind in ("-U", "-D"):
            assert state.pop(id, None) == n, f"{kind} of key {id} retracts {n}, which the consumer does not hold"
            if kind == "-U":
                updating.add(id)
            continue
        assert id not in state, f"{kind} of key {id}, which the consumer holds"
        assert (kind == "+U") == (id in updating), f"{kind} of key {id} does not go with the record before it"
        assert n > newest.get(id, -1), f"{kind} of key {id} repeats the event {n}, or goes back to it"
        updating.discard(id)
        state[id] = newest[id] = n
    return state


def snapshots_of(table) -> list[dict]:
    stored = (json.loads(path.read_text()) for path in table.folder.glob("snapshot/snapshot-*"))
    return sorted(stored, key=lambda snapshot: snapshot["id"])


def kill_during_a_job(daemon: Daemon, writer: Process, chance: random.Random) -> None:
    """Lets a few jobs start, and kills the daemon at some moment of the last one, or soon after it."""
    jobs = chance.randint(1, 3)
    while writer.running and daemon.process.stderr.count('msg="job started"') < jobs:
        assert daemon.process.running, daemon.process.stderr
        time.sleep(0.002)
    time.sleep(chance.choice([0.01, 0.03, 0.1, 0.3]) * chance.random())
    daemon.process.kill()


def test_a_consumer_gets_an_exact_changelog_though_the_daemon_is_killed_at_random(table, maintd, java):
    events = 24_000
    table.create(COLUMNS, options=LOOKUP)
    from_the_start = "OPTIONS('scan.snapshot-id' = '1', 'continuous.discovery-interval' = '200 ms')"
    consumer = start_flink(java, table, f"SELECT id, n FROM lake.db.t /*+ {from_the_start} */")
    writer = start_writer(java, table, events)

    chance = random.Random(17)
    while writer.running:
        kill_during_a_job(Daemon(maintd), writer, chance)
    writer.wait()
    daemon = Daemon(maintd)

    expected = state_after(events)
    consumer.wait_until(lambda: replay(changes_of(consumer)) == expected, "reaching the final state", timeout=120)
    assert table.spark.rows(f"SELECT id, n FROM {table}") == sorted(expected.items())
    changes = changes_of(consumer)
    assert replay(changes) == expected
    assert len(changes) == sum(snapshot.get("changelogRecordCount") or 0 for snapshot in snapshots_of(table))
    assert {kind for kind, _, _ in changes} == {"+I", "-U", "+U", "-D"}
    assert consumer.running, consumer.stderr
    endings = [job["state"] for job in daemon.jobs() if job["job"] == "compact"]
    assert endings.count("interrupted") >= 3, endings
    assert endings.count("done") >= 3, endings
    assert "failed" not in endings


def test_a_writer_that_compacts_for_itself_is_left_alone(table, maintd, java):
    """Without lookup-wait, its compaction comes a checkpoint after the write, and the daemon would be first."""
    events = 6000
    table.create(COLUMNS, options={**LOOKUP, "write-only": "false", "lookup-wait": "false"})
    daemon = Daemon(maintd)
    writer = start_writer(java, table, events)
    reasons = set()

    while writer.running:
        reasons |= {entry["why"] for entry in daemon.get("tables")["tables"]}
        time.sleep(0.1)

    writer.wait()
    compactors = [each["commitUser"] for each in snapshots_of(table) if each["commitKind"] == "COMPACT"]
    assert len(compactors) >= 3
    assert [user for user in compactors if user.startswith("maintd_")] == []
    assert any("another compactor is at work" in reason for reason in reasons), reasons
    assert table.spark.rows(f"SELECT id, n FROM {table}") == sorted(state_after(events).items())


def test_expiry_keeps_up_beside_the_urgent_compactions(table, maintd, java):
    events = 16_000
    retention = {"snapshot.time-retained": "5 s", "snapshot.num-retained.min": "5", "snapshot.expire.limit": "5"}
    table.create(COLUMNS, options=LOOKUP | retention)
    maintd.config["rules"][0] |= {"jobs": ["compact", "expire"], "options": {"threshold": {"expire-interval": "3s"}}}
    daemon = Daemon(maintd)

    start_writer(java, table, events).wait()

    kept = [int(path.name.removeprefix("snapshot-")) for path in table.folder.glob("snapshot/snapshot-*")]
    assert len(kept) < max(kept) / 2
    assert look(daemon, str(table))["invisible_since"] is None
    assert table.spark.rows(f"SELECT id, n FROM {table}") == sorted(state_after(events).items())
    assert [job for job in daemon.jobs() if job["error"]] == []
