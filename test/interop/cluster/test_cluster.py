"""Jobs that a daemon hands to workers through a real Temporal server."""

import base64
import signal
from pathlib import Path

import pytest

from daemon.helpers import Daemon

EXCHANGE = "_maintd_cluster"


def slow_table(spark, maintd, bucket, partitions):
    """An Iceberg table on S3, each of whose groups takes a worker some seconds."""
    catalog = spark.iceberg_catalog(on=bucket, type="jdbc")
    table = catalog.table("t")
    maintd.add_catalog(catalog, requests_per_second=6)
    spark.sql(f"CREATE TABLE {table} (id BIGINT, p BIGINT) USING iceberg PARTITIONED BY (p)")
    spark.sql(f"ALTER TABLE {table} SET TBLPROPERTIES ('write.distribution-mode' = 'none')")
    spark.sql(f"INSERT INTO {table} SELECT id, id % {partitions} FROM range(0, 600, 1, 6)")
    return table


def data_files(bucket) -> set[str]:
    return {Path(key).name for key in bucket.keys() if key.endswith(".parquet")}


def exchanged(bucket) -> list[str]:
    return [key for key in bucket.keys() if EXCHANGE in key]


def stop_mid_task(worker, cluster, bucket, number) -> None:
    """Signals a worker whose latest attempt has begun an output and has no result."""

    def stopped() -> bool:
        attempts = cluster.attempts(worker)
        if not attempts or not any(f"output-{attempts[-1]}-1" in key for key in exchanged(bucket)):
            return False
        worker.signal(signal.SIGSTOP)
        if any(f"result-{attempts[-1]}" in key for key in exchanged(bucket)):
            worker.signal(signal.SIGCONT)
            return False
        return True

    worker.wait_until(stopped, "being in the middle of a task")
    worker.signal(number)


@pytest.mark.full
def test_a_job_commits_once_though_one_worker_is_killed_and_one_frozen(spark, maintd, cluster, bucket, temporal):
    table = slow_table(spark, maintd, bucket, 5)
    rows, inputs = spark.rows(f"SELECT * FROM {table}"), data_files(bucket)
    maintd.config["rules"] = [{"tables": table, "jobs": ["compact"]}]
    killed, frozen = cluster.workers(2)
    run = maintd.start("run")
    stop_mid_task(killed, cluster, bucket, signal.SIGKILL)
    [survivor] = cluster.workers(1)
    stop_mid_task(frozen, cluster, bucket, signal.SIGSTOP)
    run.wait()

    assert sum(len(cluster.attempts(worker)) for worker in (killed, frozen, survivor)) >= 5 + 2
    assert spark.sql(f"SELECT operation FROM {table}.snapshots ORDER BY committed_at") == [("append",), ("replace",)]
    outputs = {Path(path).name for (path,) in spark.sql(f"SELECT file_path FROM {table}.data_files")}
    assert len(outputs) == 5
    assert (data_files(bucket), exchanged(bucket)) == (inputs | outputs, [])

    frozen.signal(signal.SIGCONT)
    frozen.wait_until(lambda: "gave an attempt up" in frozen.stderr, "finding that it has lost")
    assert (data_files(bucket), exchanged(bucket)) == (inputs | outputs, [])
    assert spark.rows(f"SELECT * FROM {table}") == rows

    payloads = [
        base64.b64decode(payload["data"])
        for event in temporal.history(f"{cluster.queue}/{table}")
        for details in event.values()
        if isinstance(details, dict)
        for payload in (details.get("input") or details.get("result") or {}).get("payloads", [])
    ]
    assert any(b'"kind":"result"' in payload for payload in payloads)
    assert not any(b".parquet" in payload or b"maintdtest" in payload for payload in payloads)


def test_workers_merge_primary_keys_and_do_the_other_jobs(spark, maintd, cluster):
    catalog = spark.paimon_catalog()
    table = catalog.table("t")
    maintd.add_catalog(catalog)
    options = "'primary-key' = 'a,b,c', 'bucket' = '2', 'write-only' = 'true'"
    spark.sql(f"CREATE TABLE {table} (a DECIMAL(30, 2), b TIMESTAMP, c STRING, v DOUBLE) TBLPROPERTIES ({options})")
    for n in range(2):
        spark.sql(f"INSERT INTO {table} SELECT id - 9, timestamp_seconds(id), '', {n} FROM range({n}, {n + 8})")
    rows = spark.rows(f"SELECT * FROM {table}")
    [worker], daemon = cluster.workers(1), Daemon(maintd)

    assert daemon("compact", table, "--full")["files_added"] == 2
    assert len(cluster.attempts(worker)) == 2
    assert daemon("compact", table, "--full")["snapshot_ids"] == []
    daemon("analyze", table)

    assert spark.rows(f"SELECT * FROM {table}") == rows
    assert spark.rows(f"SELECT v FROM {table} WHERE a = -1") == [(1.0,)]
    assert spark.value(f"SELECT mergedRecordCount FROM {catalog}.db.`t$statistics`") == 9
    assert list(Path(catalog.location("t"), EXCHANGE).iterdir()) == []
    worker.signal(signal.SIGTERM)
    worker.wait()


@pytest.mark.full
@pytest.mark.parametrize("version", [2, 3])
def test_late_deletes_follow_rows_that_a_worker_sorted_and_routed(spark, maintd, cluster, version):
    catalog = spark.iceberg_catalog()
    table = catalog.table("t")
    maintd.add_catalog(catalog)
    options = f"'format-version' = '{version}', 'write.delete.mode' = 'merge-on-read'"
    spark.sql(f"CREATE TABLE {table} (id BIGINT, p STRING) USING iceberg TBLPROPERTIES ({options})")
    spark.sql(f"INSERT INTO {table} SELECT 40000 - id, nullif(string(id % 3), '0') FROM range(0, 40000, 1, 2)")
    spark.sql(f"ALTER TABLE {table} ADD PARTITION FIELD p")
    planned = spark.value(f"SELECT snapshot_id FROM {table}.snapshots")
    spark.sql(f"DELETE FROM {table} WHERE id % 1000 = 7")
    rows = spark.rows(f"SELECT * FROM {table}")
    cluster.workers(2)

    result = Daemon(maintd)("compact", table, "--snapshot", planned, "--sort=id", "-o", "rewrite-all=true")

    assert (result["rows_written"], result["files_added"]) == (40000, 3)
    assert spark.rows(f"SELECT * FROM {table}") == rows


@pytest.mark.full
def test_progress_shows_and_a_cancelled_job_leaves_nothing(spark, maintd, cluster, bucket):
    table = slow_table(spark, maintd, bucket, 20)
    inputs = data_files(bucket)
    [worker], daemon = cluster.workers(1), Daemon(maintd)
    client = maintd.start(*daemon.remote("compact", table))

    [job] = daemon.until(lambda: [j for j in daemon.jobs() if 0 < j["bytes_done"] < j["bytes_total"]], "progress")
    assert job["planner"]["name"] == "binpack"
    daemon.until(lambda: len(data_files(bucket)) > len(inputs), "an output")
    assert daemon("cancel", job["id"])["state"] == "cancelled"

    client.wait(expect=1)
    worker.wait_until(lambda: (data_files(bucket), exchanged(bucket)) == (inputs, []), "cleaning up")
    assert spark.value(f"SELECT count(*) FROM {table}.snapshots") == 1


@pytest.mark.full
def test_a_group_that_fails_costs_the_job_or_with_partial_progress_itself(spark, maintd, cluster):
    catalog = spark.paimon_catalog()
    table, folder = catalog.table("t"), Path(catalog.location("t"))
    maintd.add_catalog(catalog)
    spark.sql(f"CREATE TABLE {table} (id INT, p INT) PARTITIONED BY (p) TBLPROPERTIES ('write-only' = 'true')")
    for id in range(2):
        spark.sql(f"INSERT INTO {table} VALUES ({id}, 1), ({id}, 2)")
    damaged = next(folder.glob("p=2/*/*.parquet"))
    content = damaged.read_bytes()
    damaged.unlink()
    damaged.symlink_to(damaged)  # Storage now fails, which is no fault of the file's.
    cluster.workers(1)
    daemon = Daemon(maintd)

    assert damaged.name in daemon("compact", table, "--full", expect=1)["error"]["message"]
    assert len(list(folder.glob("p=*/*/*.parquet"))) == 4

    result = daemon("compact", table, "--full", "-o", "partial-progress.enabled=true", expect=5)
    assert (result["files_added"], result["failed_groups"]) == (1, 1)
    assert spark.rows(f"SELECT id FROM {table} WHERE p = 1") == [(0,), (1,)]

    damaged.unlink()
    damaged.write_bytes(content[:-4] + b"oops")
    skipped = {skip["code"]: skip["files"] for skip in daemon("compact", table, "--full")["skipped"]}
    assert skipped["damaged_file"] == [str(damaged)]
    assert list((folder / EXCHANGE).iterdir()) == []
