"""An upsert table that a real Flink job is writing."""

import pytest

from iceberg.helpers import HERE, Table
from iceberg_deletes.helpers import compact, deletes

KEYS, EVENTS = 50, 4000


@pytest.mark.full
@pytest.mark.parametrize("version", [2, 3])
def test_compactions_beside_a_flink_upsert_job_keep_the_last_row_of_each_key(spark, maintd, java, changes, version):
    t = Table(spark, maintd, spark.iceberg_catalog())
    properties = f"'format-version' = '{version}', 'write.upsert.enabled' = 'true', 'commit.retry.num-retries' = '20'"
    flink = java.start(
        HERE / "FlinkWriter.java",
        "CREATE CATALOG lake WITH ('type' = 'iceberg', 'catalog-type' = 'hadoop',"
        f" 'warehouse' = '{t.catalog.warehouse}')",
        "CREATE TABLE source (n INT) WITH ('connector' = 'datagen', 'rows-per-second' = '100',"
        f" 'fields.n.kind' = 'sequence', 'fields.n.start' = '0', 'fields.n.end' = '{EVENTS - 1}')",
        "CREATE TABLE lake.db.t (id INT, p INT, n INT, PRIMARY KEY (id, p) NOT ENFORCED)"
        f" PARTITIONED BY (p) WITH ({properties})",
        # Keys repeat within a checkpoint, which gives position deletes, and later ones leave old keys alone.
        f"INSERT INTO lake.db.t SELECT n / 200 * 20 + MOD(n, {KEYS}), MOD(n, 2), n FROM source",
        engine="flink",
        options=[f"--add-opens=java.base/java.{package}=ALL-UNNAMED" for package in ("util", "lang", "nio")],
    )
    flink.wait_until(lambda: maintd.run("inspect", t.name)[1].get("num_files"), "writing a file")
    ours = []
    while flink.running:
        ours += compact(t, delete_file_threshold=1)["snapshot_ids"]
    flink.wait()

    latest = {n // 200 * 20 + n % KEYS: n for n in range(EVENTS)}
    model = sorted((id, n % 2, n) for id, n in latest.items())
    assert len(ours) >= 3
    assert t.rows() == model
    for kind in ("position", "equality"):
        applied = f"operation = 'replace' AND summary['removed-{kind}-deletes'] > 0"
        assert spark.value(f"SELECT count(*) FROM {t.name}.snapshots WHERE {applied}") > 0
    compact(t, delete_file_threshold=1, remove_dangling_deletes="true")
    assert (t.python_rows(), deletes(t)) == (model, [])
    changes.audit(t.java)
