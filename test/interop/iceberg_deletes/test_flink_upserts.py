"""An upsert table that a real Flink job is writing."""

from pathlib import Path

import pytest

from daemon.helpers import Daemon
from iceberg.helpers import HERE, Table
from iceberg_deletes.helpers import compact, deletes

KEYS, EVENTS = 50, 4000


def start_upserts(t, java, version):
    properties = f"'format-version' = '{version}', 'write.upsert.enabled' = 'true', 'commit.retry.num-retries' = '20'"
    flink = java.start(
        HERE / "FlinkWriter.java",
        "CREATE CATALOG lake WITH ('type' = 'iceberg', 'catalog-type' = 'hadoop',"
        f" 'warehouse' = '{t.catalog.warehouse}')",
        "CREATE TABLE source (n INT) WITH ('connector' = 'datagen', 'rows-per-second' = '100',"
        f" 'fields.n.kind' = 'sequence', 'fields.n.start' = '0', 'fields.n.end' = '{EVENTS - 1}')",
        "CREATE TABLE IF NOT EXISTS lake.db.t (id INT, p INT, n INT, PRIMARY KEY (id, p) NOT ENFORCED)"
        f" PARTITIONED BY (p) WITH ({properties})",
        # Keys repeat within a checkpoint, which gives position deletes, and later ones leave old keys alone.
        f"INSERT INTO lake.db.t SELECT n / 200 * 20 + MOD(n, {KEYS}), MOD(n, 2), n FROM source",
        engine="flink",
        options=[f"--add-opens=java.base/java.{package}=ALL-UNNAMED" for package in ("util", "lang", "nio")],
    )
    flink.wait_until(lambda: t.maintd.run("inspect", t.name)[1].get("num_files"), "writing a file")
    return flink


def last_rows():
    latest = {n // 200 * 20 + n % KEYS: n for n in range(EVENTS)}
    return sorted((id, n % 2, n) for id, n in latest.items())


def replaces(t, condition):
    return t.spark.value(f"SELECT count(*) FROM {t.name}.snapshots WHERE operation = 'replace' AND {condition}")


@pytest.mark.full
@pytest.mark.parametrize("version", [2, 3])
def test_compactions_beside_a_flink_upsert_job_keep_the_last_row_of_each_key(spark, maintd, java, changes, version):
    t = Table(spark, maintd, spark.iceberg_catalog())
    flink = start_upserts(t, java, version)
    ours = []
    while flink.running:
        ours += compact(t, delete_file_threshold=1)["snapshot_ids"]
    flink.wait()

    model = last_rows()
    assert len(ours) >= 3
    assert t.rows() == model
    for kind in ("position", "equality"):
        assert replaces(t, f"summary['removed-{kind}-deletes'] > 0") > 0
    compact(t, delete_file_threshold=1, remove_dangling_deletes="true")
    assert (t.python_rows(), deletes(t)) == (model, [])
    changes.audit(t.java)


@pytest.mark.full
@pytest.mark.parametrize("version", [2, 3])
def test_deletes_are_compacted_beside_a_flink_upsert_job(spark, maintd, java, changes, version):
    t = Table(spark, maintd, spark.iceberg_catalog())
    flink = start_upserts(t, java, version)
    ours = []
    while flink.running:
        ours += maintd("compact", t.name, "--deletes-only")["snapshot_ids"]
    flink.wait()

    assert len(ours) >= 3
    assert t.rows() == last_rows()
    assert replaces(t, "summary['deleted-data-files'] > 0") == 0
    maintd("compact", t.name, "--deletes-only")
    spark.load(Path(__file__).with_name("Snapshots.java")).checkTidy(t.java)
    assert t.python_rows() == t.rows() == last_rows()
    changes.audit(t.java)


@pytest.mark.full
@pytest.mark.parametrize("version", [2, 3])
def test_a_default_rule_compacts_a_flink_jobs_deletes_and_keeps_large_files(create, maintd, java, changes, version):
    properties = {"format-version": version, "write.upsert.enabled": "true", "commit.retry.num-retries": 20}
    t = create("id INT NOT NULL, p INT NOT NULL, n INT PARTITIONED BY p", properties)
    t.sql("ALTER TABLE {t} SET IDENTIFIER FIELDS id, p")
    t.sql("INSERT INTO {t} SELECT id, id % 2, hash(id) FROM range(200000)")
    large = t.files("file_path, file_size_in_bytes")
    t.java.updateProperties().set("write.target-file-size-bytes", str(large[0][1])).commit()
    maintd.config["rules"] = [{"tables": "*"}]
    daemon = Daemon(maintd)

    start_upserts(t, java, version).wait()

    assert [job for job in daemon.jobs() if job["state"] == "failed"] == []
    daemon.process.kill()
    assert replaces(t, "summary['removed-equality-deletes'] > 0 AND summary['added-position-deletes'] > 0") >= 2
    assert set(large) < set(t.files("file_path, file_size_in_bytes"))
    assert t.rows("WHERE n != hash(bigint(id))") == last_rows()
    assert t.spark.rows(f"SELECT count(*), count(DISTINCT id) FROM {t.name}") == [(200000, 200000)]
    changes.audit(t.java)
