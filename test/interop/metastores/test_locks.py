"""maintd and Java's writers exclude each other."""

import signal

from metastores.helpers import on, snapshot_ids, until, wait_until_blocked

LOCKING = ("paimon-postgres", "paimon-mysql", "paimon-hive", "iceberg-hive")


@on(*LOCKING)
def test_maintd_waits_while_java_holds_the_lock(create):
    table = create()
    if table.server == "postgres":  # East of Java, its lock looks hours old.
        table.settings["uri"] += "?timezone=Asia/Kathmandu"
    holder = table.hold_lock()

    compaction = table.start_compaction()
    wait_until_blocked(compaction)
    assert table.file_count() == 3
    holder.finish()

    assert len(snapshot_ids(compaction)) == 1
    assert (table.ids(), table.file_count()) == ([0, 1, 2], 1)


@on(*LOCKING)
def test_java_waits_while_maintd_holds_the_lock(create):
    table = create()
    with table.gate() as gate:
        compaction = table.start_compaction()
        compaction.wait_until(gate.reached.is_set, "publishing")

        writer = table.append(3)
        until(lambda: writer.waitingForLock() or writer.acknowledged(), "Java to ask for the lock")
        assert writer.acknowledged() == 0
        gate.opened.set()

        assert len(snapshot_ids(compaction)) == 1
    assert writer.finish() == 1
    assert (table.ids(), table.file_count()) == ([0, 1, 2, 3], 2)


@on("paimon-postgres")
def test_java_waits_even_if_its_time_zone_makes_our_lock_look_expired(create):
    table = create()
    table.settings["uri"] += "?timezone=America/Chicago"
    with table.gate() as gate:
        compaction = table.start_compaction()
        compaction.wait_until(gate.reached.is_set, "publishing")

        writer = table.append(3)
        blocked = "SELECT pid FROM pg_stat_activity WHERE wait_event_type = 'Lock'"
        until(lambda: table.sql(blocked) or writer.acknowledged(), "Java to remove the lock")
        assert writer.acknowledged() == 0
        gate.opened.set()

        assert snapshot_ids(compaction) == ["4"]
    assert writer.finish() == 1
    assert table.ids() == [0, 1, 2, 3]


@on("paimon-mysql", "paimon-hive", "iceberg-hive")
def test_giving_up_the_wait_leaves_the_lock_to_its_holder_and_then_free(create):
    table = create()
    holder = table.hold_lock()

    interrupted = table.start_compaction()
    wait_until_blocked(interrupted)
    interrupted.signal(signal.SIGINT)
    assert interrupted.wait(expect=None) != 0
    table.settings["properties"] |= {"lock-acquire-timeout": "100 ms", "iceberg.hive.lock-timeout-ms": "100"}
    assert "held the lock" in table.compact(expect=3)["error"]["message"]
    holder.finish()

    assert table.compact()["files_removed"] == 3


@on("paimon-postgres", "paimon-mysql")
def test_the_lock_of_a_dead_writer_is_removed_once_it_has_expired(create):
    table = create(local=True, properties={"lock.enabled": "true"})
    table.settings["properties"]["lock-acquire-timeout"] = "100 ms"
    name = f"{table.settings['properties']['catalog-key']}.db.{table.name}"
    table.sql(f"INSERT INTO paimon_distributed_locks VALUES ('{name}', NOW() - INTERVAL '2' MINUTE, 480)")
    table.compact(expect=3)

    table.sql(f"UPDATE paimon_distributed_locks SET expire_time_seconds = 60 WHERE lock_id = '{name}'")

    assert table.compact()["files_removed"] == 3
    assert table.sql(f"SELECT lock_id FROM paimon_distributed_locks WHERE lock_id = '{name}'") is None


@on("paimon-postgres", "paimon-hive")
def test_a_branch_is_locked_under_both_names_that_java_uses(create):
    table = create(local=True, properties={"lock.enabled": "true"})
    table.java().createTag("start")
    table.java().createBranch("b", "start")
    table.settings["properties"]["lock-acquire-timeout"] = "100 ms"

    for on_branch in (table.java("b"), table.java().copy({"branch": "b"})):
        holder = table.hold_lock(on_branch)
        assert "held the lock" in table.compact("--branch", "b", expect=3)["error"]["message"]
        holder.finish()

    assert table.compact("--branch", "b")["snapshot_ids"] == ["4"]


@on("iceberg-hive")
def test_without_locks_the_metastore_refuses_a_commit_that_was_overtaken(create):
    table = create(options={"engine.hive.lock-enabled": "false"})
    with table.gate() as gate:
        compaction = table.start_compaction()
        compaction.wait_until(gate.reached.is_set, "publishing")

        assert table.append(3).finish() == 1
        gate.opened.set()

        assert len(snapshot_ids(compaction)) == 1
    assert (table.ids(), table.file_count()) == ([0, 1, 2, 3], 2)


@on("paimon-mysql")
def test_a_lock_that_passes_to_another_mid_commit_is_left_alone_and_reported(create):
    table = create()
    ours = f"lock_id LIKE '%.{table.name}'"
    with table.gate() as gate:
        compaction = table.start_compaction()
        compaction.wait_until(gate.reached.is_set, "publishing")

        table.sql(f"DELETE FROM paimon_distributed_locks WHERE {ours}")
        holder = table.hold_lock()
        gate.opened.set()

        compaction.wait(expect=6)
    assert table.sql(f"SELECT expire_time_seconds FROM paimon_distributed_locks WHERE {ours}") == "480"
    holder.finish()
    assert (table.ids(), table.file_count()) == ([0, 1, 2], 1)
