"""What an expiry keeps, and what Java makes of the table afterwards."""

import json
import os
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from paimon_cleanup.helpers import CleanedTable, codes

KEYED = {"primary-key": "id,p", "bucket": "1"}


def test_an_upgraded_file_keeps_its_statistics_and_survives_expiry(table):
    table.define(KEYED | {"manifest.delete-file-drop-stats": "true"})
    table.append(1)
    described = "file_path, min_value_stats, max_value_stats, null_value_counts"
    before = table.files(described)

    assert table.maintd("compact", table, "--full")["files_upgraded"] == 1
    assert table.retain(1)["snapshots_expired"] == 1
    table.sweep()

    assert table.files(described) == before and "v=1" in before[0][1]
    assert table.ids("WHERE v = 1") == [1]


def test_a_tag_whose_manifest_cannot_be_read_stops_the_deleting(table):
    table.define()
    table.append(1)
    table.java.createTag("a")
    [manifest] = (path for path in table.folder.glob("manifest/manifest-*") if "list" not in path.name)
    table.insert("(2, 2, 1)")
    table.spark.sql(f"INSERT OVERWRITE {table} VALUES (3, 3, 0)")
    table.maintd("compact-manifests", table)
    sound, stored = manifest.read_bytes(), table.stored()
    manifest.write_bytes(sound[:-20])

    code, result = table.maintd.run("expire", table, "--retain-last", 1, "--older-than", "0s", "--no-trash")

    assert code != 0 and manifest.name in json.dumps(result)
    assert table.stored() == stored
    manifest.write_bytes(sound)
    table.retain(1)
    assert (table.ids("VERSION AS OF 'a'"), table.ids()) == ([1], [3])
    assert table.unneeded() == set()


def test_retaining_no_snapshot_is_refused(table):
    table.define()
    table.append(1, 2)
    before = table.contents()
    table.retain(0, expect=2)
    assert table.contents() == before


def test_java_travels_back_to_a_restored_snapshot_and_writes_on_top(table):
    table.define()
    table.append(1, 2, 3)
    table.maintd("compact", table, "--full")
    run = table.retain(1)
    assert (table.numbered(), table.unneeded()) == ([4], set())

    # Neither of Java's clean-ups may touch the trash.
    table.spark.jvm.org.apache.paimon.operation.LocalOrphanFilesClean(table.java, int(time.time() * 1000)).clean()
    table.expire()

    assert table.maintd("restore", table, "--run", run["run_id"])["snapshots_restored"] == 3
    assert table.ids("VERSION AS OF 2") == [1, 2]
    table.java.rollbackTo(2)
    table.append(9)
    table.expire()
    assert (table.numbered(), table.ids()) == ([3], [1, 2, 9])


@pytest.mark.full
@pytest.mark.parametrize("producer", ["none", "input"])
def test_the_tables_own_retention_leaves_what_java_leaves(table, spark, maintd, producer):
    options = KEYED | {"changelog-producer": producer, "snapshot.num-retained.min": "2"}
    options |= {"snapshot.num-retained.max": "3", "changelog.num-retained.min": "2", "changelog.num-retained.max": "6"}
    twin = CleanedTable.planned(spark, maintd).define(options)
    table.define(options)

    def expire_in_java(of: CleanedTable) -> None:
        config = of.java.coreOptions().expireConfig()
        of.java.newExpireSnapshots().config(config).expire()
        of.java.newExpireChangelog().config(config).expire()

    for round in range(3):
        for each in (table, twin):
            each.append(*range(4 * round, 4 * round + 4))
            maintd("compact", each, "--full")
        expire_in_java(twin)
        if round == 1:  # Each carries on from the other.
            expire_in_java(table)
        else:
            maintd("expire", table)
        assert table.everything() == twin.everything()
        for kind in ("snapshot", "changelog"):
            assert table.numbered(kind) == twin.numbered(kind) != []
            for hint in (f"{kind}/EARLIEST", f"{kind}/LATEST"):
                if (twin.folder / hint).exists():
                    assert (table.folder / hint).read_text() == (twin.folder / hint).read_text()
    assert maintd("expire", table)["run_id"] is None


@pytest.mark.full
def test_a_consumer_holds_its_snapshots_until_it_expires_itself(table):
    table.define({"consumer.expiration-time": "1 d"})
    table.append(1, 2, 3, 4)
    table.call("reset_consumer", "consumerId => 'reader', nextSnapshotId => 3")
    table.maintd("compact", table, "--full")

    assert codes(table.retain(1)["skipped"]) == ["consumer"]
    assert table.numbered() == [3, 4, 5]
    assert table.everything()["main stream 3"] == "[+I3:3]"

    os.utime(table.folder / "consumer" / "consumer-reader", (0, 0))
    run = table.retain(1)
    assert (table.numbered(), table.spark.rows(f"SELECT * FROM {table.system('consumers')}")) == ([5], [])
    table.maintd("restore", table, "--run", run["run_id"])
    assert table.spark.rows(f"SELECT * FROM {table.system('consumers')}") == [("reader", 3)]


@pytest.mark.full
def test_what_a_rollback_made_live_again_survives(table):
    table.define({"deletion-vectors.enabled": "true"})
    table.insert("(1, 1, 0), (2, 2, 0)", "(3, 3, 0)")
    table.spark.sql(f"DELETE FROM {table} WHERE id = 1")
    table.spark.sql(f"ANALYZE TABLE {table} COMPUTE STATISTICS")
    java = table.java
    java.createTag("before")
    table.maintd("compact", table, "--full")
    table.spark.sql(f"ANALYZE TABLE {table} COMPUTE STATISTICS")
    assert java.newCommit("restorer").rollbackToAsLatest(java.tagManager().getOrThrow("before"))
    (table.folder / "tag" / "tag-before").unlink()

    table.retain(1, "--no-trash")

    table.append(4)  # Which reads the statistics.
    assert (table.ids(), table.unneeded()) == ([2, 3, 4], set())


@pytest.mark.full
def test_an_expiry_that_java_left_half_done_is_finished(table):
    table.define()
    table.append(1, 2, 3)
    table.maintd("compact", table, "--full")
    doomed = {path: path.read_bytes() for path in table.folder.glob("snapshot/snapshot-[123]")}
    table.expire()
    for path, content in doomed.items():
        path.write_bytes(content)
    (table.folder / "snapshot" / "EARLIEST").write_text("1")

    assert "maintd expire --retain-last" in table.sweep(expect=1)["error"]["message"]
    assert table.retain(1)["snapshots_expired"] == 3

    assert (table.numbered(), table.ids(), table.sweep()["files"]) == ([4], [1, 2, 3], [])


@pytest.mark.full
def test_expiry_runs_beside_a_java_writer_that_compacts_and_expires(table):
    kept = {"snapshot.num-retained.min": "6", "snapshot.num-retained.max": "6", "manifest.merge-min-count": "4"}
    table.define(KEYED | kept | {"write-only": "false"})
    table.append(0)
    written, expired = 1, 0

    with ThreadPoolExecutor(1) as pool:
        for _ in range(4):
            writer = pool.submit(table.append, *range(written, written + 15))
            written += 15
            while not writer.done():
                _, run = table.maintd.run("expire", table, "--retain-last", 4, "--older-than", "0s", "--no-trash")
                expired += run.get("snapshots_expired", 0)
            writer.result()

    expired += table.retain(4)["snapshots_expired"]
    assert expired > 0 and table.ids() == list(range(written))
    assert table.maintd("check", table)["damage"] == []
    assert sum(" snapshot " in key for key in table.everything()) == 4


@pytest.mark.full
def test_snapshots_that_iceberg_readers_can_reach_stay(table, spark):
    kept = {"snapshot.num-retained.min": "2", "snapshot.num-retained.max": "2"}
    table.define({"metadata.iceberg.storage": "table-location"} | kept)
    for id in range(4):
        spark.sql(f"INSERT OVERWRITE {table} VALUES ({id}, {id}, 0)")

    assert codes(table.retain(1)["skipped"]) == ["iceberg_metadata"]
    table.sweep()

    iceberg = spark.jvm.org.apache.iceberg.hadoop.HadoopTables().load(str(table.folder))
    ids = [snapshot.snapshotId() for snapshot in iceberg.snapshots()]
    assert ids == table.numbered() and 1 < len(ids) < 4
    for id in ids:
        read = spark.session.read().format("iceberg").option("snapshot-id", str(id)).load(str(table.folder))
        assert [row.getInt(0) for row in read.collectAsList()] == [id - 1]


@pytest.mark.full
@pytest.mark.parametrize("where", ["s3", "managed"])
def test_clean_up_and_undo_off_the_local_filesystem_catalog(spark, maintd, request, where):
    if where == "s3":
        table = CleanedTable.planned(spark, maintd, request.getfixturevalue("bucket"), allow_unlocked_commits=True)
    else:
        table = CleanedTable(spark, maintd, request.getfixturevalue("serve")()[0].catalog)
    table.create("id INT, p STRING", "p")
    table.insert("(1, 'a:b')", "(2, 'a:b')")
    table.call("create_tag", "tag => 'first', snapshot => 1")
    table.call("create_branch", "branch => 'b', tag => 'first'")
    maintd("compact", table, "--full")

    run = table.retain(1)
    assert run["snapshots_expired"] == 2 and table.sweep()["files"] == []
    assert maintd("check", table, "--deep")["damage"] == []
    assert (table.ids(), table.ids("VERSION AS OF 'first'")) == ([1, 2], [1])
    assert spark.rows(f"SELECT id FROM {table.system('branch_b')}") == [(1,)]
    assert spark.rows(f"SELECT snapshot_id FROM {table.system('snapshots')}") == [(3,)]

    maintd("restore", table, "--run", run["run_id"])
    table.insert("(3, 'a:b')")
    assert (table.ids("VERSION AS OF 2"), table.ids()) == ([1, 2], [1, 2, 3])


@pytest.mark.parametrize("commits_empty_appends", [False, True])
def test_a_compactor_that_has_stopped_holds_nothing_back(table, commits_empty_appends):
    table.define(KEYED)
    table.append(1, 2)
    table.history.compactAsStream(str(table.folder), commits_empty_appends)
    table.append(3, user="stream")
    table.append(4, 5)
    commits = table.spark.rows(f"SELECT snapshot_id, commit_user, commit_kind FROM {table.system('snapshots')}")
    kinds = [kind for _, user, kind in commits if user == "compactor"]
    assert kinds == ["APPEND"] * commits_empty_appends + ["COMPACT"]

    run = table.retain(1)

    assert table.numbered()[0] == next(id for id, user, _ in commits if user == "stream")
    assert codes(run["skipped"]) == ["writer"]
    assert '"stream"' in table.retain(1)["idle_reason"]
    table.append(6)
    assert table.ids() == [1, 2, 3, 4, 5, 6]


@pytest.mark.parametrize(("write_only", "holds"), [("true", []), ("false", ["writer"])])
def test_a_compaction_at_the_start_of_the_history_may_be_a_writers(table, write_only, holds):
    table.define(KEYED)
    table.append(1, 2)
    table.history.compactAsStream(str(table.folder), False)
    table.retain(1)
    table.append(3)
    table.spark.sql(f"ALTER TABLE {table} SET TBLPROPERTIES ('write-only' = '{write_only}')")

    assert codes(table.retain(1)["skipped"]) == holds
    assert len(table.numbered()) == 1 + len(holds)


def test_a_command_keeps_to_the_expire_limit_and_run_works_off_the_rest(table):
    table.define({"snapshot.expire.limit": "2", "snapshot.num-retained.min": "1", "snapshot.time-retained": "1 ms"})
    table.append(*range(8))

    run = table.maintd("expire", table)
    assert (run["snapshots_expired"], run["postponed"], codes(run["skipped"])) == (2, 5, ["expire_limit"])

    table.maintd.config["rules"] = [{"tables": "*", "jobs": ["expire"]}]
    table.maintd("run")
    assert table.numbered() == [8]
    table.append(8)
    assert table.ids() == list(range(9))
