"""This build opens all that the first release has stored, and runs that release's plugins."""

import contextlib
import hashlib
import os
import shutil
import time
import uuid
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from daemon.helpers import Daemon, Table
from harness.process import free_port
from paimon_keys.helpers import KeyedTable

both_formats = pytest.mark.parametrize("format", ["paimon", "iceberg"])
AT_ONCE = ("--older-than", "0", "--writer-grace", "0")
TOKEN = "the-writers-token"


def sha256(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def test_the_history_and_the_pauses_stay(spark, maintd, before_the_upgrade):
    paused, other = Table(spark, maintd, "paimon"), Table(spark, maintd, "iceberg")
    retention = {"older-than": "0", "retain-last": 1, "writer-grace": "0"}
    maintd.config["rules"] = [{"tables": "*", "jobs": ["compact", "expire"], "options": {"expire": retention}}]
    for table in (paused, other):
        table.feed(2, 3)
    with before_the_upgrade():
        assert [job["state"] for job in maintd("run")["jobs"]] == ["done"] * 4
        history = [maintd("jobs", job["id"]) for job in maintd("jobs")["jobs"]]
        maintd("pause", paused.name)

    assert [job["id"] for job in maintd("jobs")["jobs"]] == [job["id"] for job in history]
    for job in history:
        assert job["result"]
        assert job.items() <= maintd("jobs", job["id"]).items()

    for table in (paused, other):
        table.feed(1, 5)
    # No `expire` is due, as the state says when it last ran.
    [job] = maintd("run")["jobs"]
    assert (job["table"], job["job"], job["id"]) == (other.name, "compact", history[0]["id"] + 1)
    assert (paused.file_count(), other.file_count()) == (6, 1)

    assert maintd("resume", paused.name)["paused"] == []
    assert [job["table"] for job in maintd("run")["jobs"]] == [paused.name]
    paused.check_rows()
    other.check_rows()


@both_formats
def test_the_cached_totals_are_used_and_advanced(spark, maintd, before_the_upgrade, format, tmp_path):
    table = Table(spark, maintd, format)
    table.feed(3, 2)
    with before_the_upgrade():
        [counted] = maintd("partitions", table.name)["partitions"]
    manifests = list(table.folder.glob("manifest/manifest-????????-*" if format == "paimon" else "metadata/*-m0.avro"))
    assert (counted["file_count"], len(manifests)) == (6, 3)
    table.feed(1)

    for manifest in manifests:  # Now only the state knows of the first six files.
        manifest.rename(tmp_path / manifest.name)
    [advanced] = maintd("partitions", table.name)["partitions"]
    assert (advanced["file_count"], advanced["record_count"]) == (7, 7)

    maintd.config["state_dir"] = "empty-state"
    assert maintd.run("partitions", table.name)[0] != 0


@both_formats
def test_the_trash_is_restored(spark, maintd, before_the_upgrade, format):
    table = Table(spark, maintd, format)
    table.feed(5)
    snapshots, data_files = table.snapshot_ids(), table.on_disk()
    live = min(data_files)
    orphan = Path(shutil.copy(live, live.with_name(f"data-{uuid.uuid4()}-0.parquet")))
    content, last_week = orphan.read_bytes(), time.time() - 7 * 24 * 3600
    os.utime(orphan, (last_week, last_week))
    with before_the_upgrade():
        maintd("compact", table.name)
        expiry = maintd("expire", table.name, "--retain-last", 1, *AT_ONCE)["run_id"]
        sweep = maintd("orphans", table.name)["run_id"]
        runs = maintd("restore", table.name, "--list")["runs"]
    assert (len(runs), len(table.snapshot_ids())) == (2, 1)
    assert table.on_disk().isdisjoint({orphan, *data_files})

    for old, new in zip(runs, maintd("restore", table.name, "--list")["runs"], strict=True):
        assert old.items() <= new.items()
    maintd("restore", table.name, "--run", sweep)
    assert orphan.read_bytes() == content
    maintd("restore", table.name, "--run", expiry)
    for count, id in enumerate(snapshots, start=1):
        assert spark.rows(f"SELECT n FROM {table.name} VERSION AS OF {id}") == [(n,) for n in range(count)]
    assert maintd("check", table.name, "--deep")["problems"] == 0

    assert sorted(maintd("empty-trash", table.name)["runs"]) == sorted([expiry, sweep])
    assert not any(path.is_file() for path in table.folder.glob("_maintd-trash/**/*"))
    table.feed(1)
    table.check_rows()


@pytest.fixture
def served(spark, maintd, tmp_path):
    """Within `with served():`, Spark reaches the managed catalog `own` through the binary that `maintd` then is."""
    address = f"127.0.0.1:{free_port()}"
    settings = {"format": "paimon", "type": "managed", "warehouse": str(tmp_path / "lake")}
    maintd.config["catalogs"]["own"] = settings | {"listen": address, "token": TOKEN}
    options = {"metastore": "rest", "uri": f"http://{address}", "warehouse": "own", "cache-enabled": "false"}
    spark.set("spark.sql.catalog.own", "org.apache.paimon.spark.SparkCatalog")
    for key, value in (options | {"token.provider": "bear", "token": TOKEN}).items():
        spark.set(f"spark.sql.catalog.own.{key}", value)

    @contextlib.contextmanager
    def serve():
        with maintd.start("serve", "--catalog-only") as server:
            server.wait_until(lambda: "serving a catalog" in server.stderr, "serving")
            spark.sql("CREATE NAMESPACE IF NOT EXISTS own.db")
            yield

    return serve


def test_java_goes_on_with_the_managed_catalogs_tables(spark, maintd, before_the_upgrade, served):
    keyed = "TBLPROPERTIES ('primary-key' = 'id', 'bucket' = '1', 'write-only' = 'true')"
    with before_the_upgrade(), served():
        spark.sql("CREATE TABLE own.db.draft (id INT, dt STRING) USING paimon PARTITIONED BY (dt)")
        spark.sql("INSERT INTO own.db.draft VALUES (1, 'a'), (2, 'b')")
        spark.sql("ALTER TABLE own.db.draft RENAME TO db.events")
        spark.paimon_table("own.db.events").createTag("first")
        spark.sql("CALL own.sys.create_branch('db.events', 'audit', 'first')")
        spark.sql("ALTER TABLE own.db.events ADD COLUMN note STRING")
        spark.sql("INSERT INTO own.db.events VALUES (3, 'a', 'old')")
        spark.sql(f"CREATE TABLE own.db.users (id INT, n INT) USING paimon {keyed}")
        spark.sql("INSERT INTO own.db.users VALUES (1, 1), (2, 1)")
        spark.sql("INSERT INTO own.db.users VALUES (1, 2)")
        assert maintd("compact", "own.db.users", "--full")["files_added"] == 1

    with served():
        assert [row[1] for row in spark.rows("SHOW TABLES IN own.db")] == ["events", "users"]
        events = [(1, "a", None), (2, "b", None), (3, "a", "old")]
        assert spark.rows("SELECT * FROM own.db.events") == events
        assert spark.rows("SELECT * FROM own.db.`events$branch_audit`") == [(1, "a"), (2, "b")]
        assert spark.rows("SELECT * FROM own.db.users") == [(1, 2), (2, 1)]

        spark.sql("INSERT INTO own.db.events VALUES (4, 'a', 'new')")
        spark.sql("INSERT INTO own.db.`events$branch_audit` VALUES (5, 'c')")
        spark.sql("INSERT INTO own.db.users VALUES (2, 3)")
        for name, files in (("own.db.events", 3), ("own.db.users", 2)):
            assert maintd("compact", name, "--full")["files_removed"] == files
            assert maintd("expire", name, "--retain-last", 1, *AT_ONCE)["snapshots_expired"] > 0
            assert maintd("check", name, "--deep")["problems"] == 0
        assert spark.rows("SELECT * FROM own.db.events") == [*events, (4, "a", "new")]
        assert spark.rows("SELECT id FROM own.db.events VERSION AS OF 'first'") == [(1,), (2,)]
        assert spark.rows("SELECT * FROM own.db.`events$branch_audit`") == [(1, "a"), (2, "b"), (5, "c")]
        assert spark.rows("SELECT * FROM own.db.users") == [(1, 2), (2, 3)]


def test_a_load_is_not_repeated(spark, maintd, before_the_upgrade, served, tmp_path):
    def stage(dt: str, id: int) -> None:
        (source / f"dt={dt}").mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.table({"id": pa.array([id], pa.int32())}), source / f"dt={dt}" / f"{id}.parquet")

    def counts() -> dict:
        return {p["partition"]["dt"]: p["record_count"] for p in maintd("partitions", table)["partitions"]}

    table, source = "own.db.raw", tmp_path / "staging"
    managed = "TBLPROPERTIES ('metastore.partitioned-table' = 'true')"
    stage("a", 1)
    stage("b", 2)
    with before_the_upgrade(), served():
        spark.sql(f"CREATE TABLE {table} (id INT, dt STRING) USING parquet PARTITIONED BY (dt) {managed}")
        assert maintd("load", table, "--from", source)["file_count"] == 2

    assert counts() == {"a": 1, "b": 1}
    stage("a", 3)
    again = maintd("load", table, "--from", source)
    assert (again["files_skipped"], again["file_count"]) == (2, 1)
    assert counts() == {"a": 2, "b": 1}
    with served():
        assert spark.rows(f"SELECT * FROM {table}") == [(1, "a"), (2, "b"), (3, "a")]


def test_a_recording_is_replayed(spark, maintd, before_the_upgrade, first_release, tmp_path):
    table, recording = Table(spark, maintd, "iceberg"), tmp_path / "request.json"
    planner = first_release / "plugins" / "binpack.wasm"
    table.feed(1, 12)
    with before_the_upgrade():
        maintd("plan", table.name, "--planner", planner, "-o", "max-file-group-input-files=6", "--record", recording)
        answer = maintd("plugin", "test", planner, "--replay", recording)["plan"]
    assert len(answer["groups"]) == 2

    for plugin in (planner, maintd.binpack, "binpack"):
        assert answer.items() <= maintd("plugin", "test", plugin, "--replay", recording)["plan"].items()


def test_each_plugin_of_the_release_has_a_test_here(first_release):
    assert {path.stem for path in first_release.glob("plugins/*.wasm")} == {"binpack", "sizetiered", "threshold"}


@pytest.mark.parametrize(
    ("planner", "format", "keys"),
    [("binpack", "paimon", None), ("binpack", "iceberg", None), ("sizetiered", "paimon", 4)],
)
def test_a_planner_of_the_release_compacts(spark, maintd, first_release, planner, format, keys):
    table, wasm = Table(spark, maintd, format, keys), first_release / "plugins" / f"{planner}.wasm"
    table.feed(6)
    assert maintd("compact", table.name, "--planner", wasm)["files_removed"] == 6
    assert table.file_count() == 1
    assert sha256(wasm) in table.recorded("maintd.planner-hash")
    table.check_rows()


def test_the_policy_of_the_release_steers_the_daemon(spark, maintd, first_release):
    table, wasm = Table(spark, maintd, "paimon"), first_release / "plugins" / "threshold.wasm"
    table.feed(3)
    # The old policy tells the planner nothing, so the threshold is set for both.
    options = {"old": {"min-input-files": 3}, "binpack": {"min-input-files": 3}, "threshold": {"quiet-for": "0s"}}
    maintd.config["plugins"] = {"old": {"wasm": str(wasm)}}
    maintd.config["rules"] = [{"tables": "*", "policy": "old", "options": options}]
    daemon = Daemon(maintd)

    [job] = daemon.until(lambda: [job for job in daemon.jobs() if job["finished"]], "a job")
    assert (job["job"], job["state"], job["policy"]) == ("compact", "done", {"name": "old", "sha256": sha256(wasm)})
    assert table.file_count() == 1
    table.check_rows()


def test_retractions_that_the_release_kept_go_at_the_next_full_compaction(spark, maintd, before_the_upgrade):
    table = KeyedTable.planned(spark, maintd)
    table.create("id INT, version INT, op STRING", options={"sequence.field": "version", "rowkind.field": "op"})
    table.insert("(1, 1, '+I'), (2, 1, '+I'), (3, 1, '+I')", "(1, 5, '-D'), (2, 5, '-D')")
    with before_the_upgrade():
        table.compact("--full")
    assert table.files("record_count, level") == [(3, 5)]
    table.alter("SET TBLPROPERTIES ('changelog-producer' = 'full-compaction')")
    table.insert("(1, 6, '+I')")

    table.compact("--full")

    assert table.files("record_count, level") == [(2, 5)]
    assert table.new_changes() == ["+I(id=1 version=6 op='+I')"]
