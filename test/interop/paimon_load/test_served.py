"""Spark on a catalog that `maintd serve` offers, beside load and the daemon's jobs."""

import re
import signal
import urllib.error
import urllib.request
import uuid
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from daemon.helpers import AT_ONCE, Daemon
from daemon.helpers import TOKEN as DAEMON_TOKEN

TOKEN = "the-writers-token"
MANAGED = "TBLPROPERTIES ('metastore.partitioned-table' = 'true')"


def configure(maintd, warehouse, **more):
    settings = {"format": "paimon", "type": "managed", "warehouse": str(warehouse), "listen": "127.0.0.1:0"}
    maintd.config["catalogs"] = {"own": settings | {"token": TOKEN} | more}


def address(process) -> str:
    return process.wait_until(lambda: re.search(r"catalog=own url=(\S+)", process.stderr), "listening")[1]


def attach(spark, process, storage=None) -> str:
    name = f"own_{uuid.uuid4().hex[:8]}"
    spark.set(f"spark.sql.catalog.{name}", "org.apache.paimon.spark.SparkCatalog")
    options = {"metastore": "rest", "uri": address(process), "warehouse": "own", "token.provider": "bear"} | (
        storage or {}
    )
    for key, value in (options | {"token": TOKEN, "cache-enabled": "false"}).items():
        spark.set(f"spark.sql.catalog.{name}.{key}", value)
    spark.sql(f"CREATE NAMESPACE {name}.db")
    return f"{name}.db"


def status(url: str, token: str) -> int:
    request = urllib.request.Request(url, headers={"Authorization": f"Bearer {token}"})
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as reply:
            return reply.status
    except urllib.error.HTTPError as error:
        with error:
            return error.code


def write(path, *ids):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table({"id": pa.array(ids, pa.int32())}), path)


def test_spark_reads_what_was_loaded_and_writes_on_top(spark, maintd, tmp_path):
    configure(maintd, tmp_path / "lake")
    server = maintd.start("serve", "--catalog-only")
    t = attach(spark, server) + ".t"
    spark.sql(f"CREATE TABLE {t} (id INT, dt STRING, hr INT) USING parquet PARTITIONED BY (dt, hr) {MANAGED}")
    spark.sql(f"INSERT INTO {t} VALUES (1, 'a:b', 1)")
    spark.sql(f"ALTER TABLE {t} ADD PARTITION (dt = 'a:b', hr = 9) LOCATION 'file:{tmp_path}/elsewhere'")
    write(tmp_path / "elsewhere/x.parquet", 9)

    def check(rows, counts):
        assert set(spark.sql(f"SELECT * FROM {t}")) == set(rows)
        assert spark.value(f"SELECT count(*) FROM {t}") == len(rows)
        listed = maintd("partitions", "own.db.t")["partitions"]
        assert {p["partition"]["hr"]: p["record_count"] for p in listed} == counts

    write(tmp_path / "first/dt=a%3Ab/hr=1/x.parquet", 2)
    write(tmp_path / "first/dt=a%3Ab/hr=2/x y.snappy.parquet", 3, 4)
    write(tmp_path / "first/dt=__HIVE_DEFAULT_PARTITION__/hr=3/x.parquet", 5)
    assert maintd("load", "own.db.t", "--from", tmp_path / "first")["record_count"] == 4
    assert maintd("load", "own.db.t", "--from", tmp_path / "first")["files_skipped"] == 3
    rows = [(1, "a:b", 1), (2, "a:b", 1), (3, "a:b", 2), (4, "a:b", 2), (5, None, 3), (9, "a:b", 9)]
    check(rows, {"1": 2, "2": 2, "3": 1, "9": None})

    write(tmp_path / "second/hr=9/x.parquet", 6)
    second = ("load", "own.db.t", "--from", tmp_path / "second", "--partitions", "dt=a:b")
    assert "custom location" in maintd(*second, expect=4)["error"]["message"]
    assert len(maintd(*second, "--overwrite", "--dry-run")["removed"]) == 3
    check(rows, {"1": 2, "2": 2, "3": 1, "9": None})
    run = maintd(*second, "--overwrite")["run_id"]
    maintd("restore", "own.db.t", "--run", run)
    check(rows, {"1": 2, "2": 2, "3": 1, "9": 1})
    maintd(*second, "--overwrite")
    spark.sql(f"INSERT INTO {t} VALUES (7, 'a:b', 9)")
    check([(5, None, 3), (6, "a:b", 9), (7, "a:b", 9)], {"1": 0, "2": 0, "3": 1, "9": 2})
    assert (tmp_path / "elsewhere/x.parquet").exists()

    spark.sql(f"CREATE TABLE {t}2 (id INT) USING parquet")
    maintd("load", "own.db.t2", "--from", tmp_path / "elsewhere")
    assert spark.rows(f"SELECT * FROM {t}2") == [(9,)]
    run = maintd("load", "own.db.t2", "--from", tmp_path / "second/hr=9", "--overwrite")["run_id"]
    assert spark.rows(f"SELECT * FROM {t}2") == [(6,)]  # The trash lies in the folder that Java reads.
    maintd("restore", "own.db.t2", "--run", run)
    assert spark.rows(f"SELECT * FROM {t}2") == [(9,)]
    assert maintd("empty-trash", "own.db.t2")["files_deleted"] == 2

    server.signal(signal.SIGTERM)
    server.wait()
    assert not (maintd.folder / "state").exists()


def test_load_on_an_object_store(spark, maintd, bucket, tmp_path):
    configure(maintd, f"{bucket.url}/lake", properties=bucket.properties)
    for key, value in bucket.hadoop_options.items():
        spark.set(key.removeprefix("hadoop."), value)
    t = attach(spark, maintd.start("serve", "--catalog-only"), bucket.hadoop_options) + ".t"
    spark.sql(f"CREATE TABLE {t} (id INT, dt STRING) USING parquet PARTITIONED BY (dt) {MANAGED}")
    write(tmp_path / "local/dt=a/x.parquet", 1)
    write(tmp_path / "local/dt=b/x.parquet", 2)
    maintd("load", "own.db.t", "--from", tmp_path / "local")
    key = bucket.url.split("://")[1] + "/staged/dt=b/x.parquet"
    pq.write_table(pa.table({"id": pa.array([3], pa.int32())}), key, filesystem=bucket.filesystem)
    assert len(maintd("load", "own.db.t", "--from", f"{bucket.url}/staged", "--overwrite")["removed"]) == 1
    assert maintd("load", "own.db.t", "--from", f"{bucket.url}/staged")["files_skipped"] == 1
    assert spark.rows(f"SELECT * FROM {t}") == [(1, "a"), (3, "b")]
    [run] = maintd("restore", "own.db.t", "--list")["runs"]
    maintd("restore", "own.db.t", "--run", run["run_id"])
    assert spark.rows(f"SELECT * FROM {t}") == [(1, "a"), (2, "b")]


def test_a_commit_wakes_the_daemon_whose_catalog_outlasts_a_reload(spark, maintd, tmp_path):
    configure(maintd, tmp_path / "lake")
    maintd.config["daemon"] = {"listen": "127.0.0.1:0", "interval": "1h", "token": DAEMON_TOKEN}
    maintd.config["rules"] = [{"tables": "own.*", "options": AT_ONCE}]
    server = maintd.start("serve")
    t = attach(spark, server) + ".t"
    config = address(server) + "/v1/config?warehouse=own"
    assert (status(config, TOKEN), status(config, DAEMON_TOKEN)) == (200, 401)
    server.signal(signal.SIGHUP)
    server.wait_until(lambda: "loaded the configuration" in server.stderr, "reloading")

    spark.sql(f"CREATE TABLE {t} (id INT) USING paimon TBLPROPERTIES ('write-only' = 'true')")
    for id in range(5):
        spark.sql(f"INSERT INTO {t} VALUES ({id})")
    server.wait_until(lambda: "job=compact table=own.db.t state=done" in server.stderr, "compacting")
    assert spark.rows(f"SELECT * FROM {t}") == [(id,) for id in range(5)]


def test_the_daemon_repairs_format_tables_and_fails_on_none(spark, maintd, tmp_path):
    configure(maintd, tmp_path / "lake", token="")
    options = {"repair": {"format-table.repair.collect-statistics": True}, "threshold": {"repair-interval": "300ms"}}
    maintd.config["rules"] = [{"tables": "own.*", "jobs": ["compact", "analyze", "repair"], "options": options}]
    daemon = Daemon(maintd)
    db = attach(spark, daemon.process)
    spark.sql(f"CREATE TABLE {db}.t (id INT, dt STRING) USING parquet PARTITIONED BY (dt) {MANAGED}")
    spark.sql(f"CREATE TABLE {db}.plain (id INT) USING parquet")
    spark.sql(f"CREATE TABLE {db}.data (id INT) USING paimon")
    daemon.until(lambda: any(job["state"] == "nothing_to_do" for job in daemon.jobs()), "an idle repair")

    write(tmp_path / "dt=a/x.parquet", 1)
    folder = Path(daemon.get("table?name=own.db.t")["location"].removeprefix("file:"))
    (tmp_path / "dt=a").rename(folder / "dt=a")
    daemon.until(lambda: any(job["state"] == "done" for job in daemon.jobs()), "a repair")
    assert spark.rows(f"SELECT * FROM {db}.t") == [(1, "a")]
    assert maintd("partitions", "own.db.t")["partitions"][0]["file_count"] == 1
    assert {(job["table"], job["job"]) for job in daemon.jobs()} == {("own.db.t", "repair")}

    write(tmp_path / "new/dt=a/x.parquet", 2)
    maintd("load", "own.db.t", "--from", tmp_path / "new", "--overwrite", "--trash-grace", "0s")
    daemon.until(lambda: not (folder / "_maintd-trash").exists(), "purging the overwritten file")

    def judged():
        return [table["state"] for table in daemon.get("tables")["tables"] if table["name"] != "own.db.t"]

    daemon.until(lambda: judged() == ["healthy"] * 2, "judging the others")
    assert daemon.get("table?name=own.db.plain")["error"] is None

    (folder / "dt=a").rename(tmp_path / "dt=a")
    assert daemon("repair", "own.db.t", "--mode", "drop")["dropped"] == [{"dt": "a"}]
    settings = {s["key"]: s["value"] for s in maintd("config", "explain", "own.db.t")["settings"]}
    assert settings["options.repair.mode"] == "add"
