"""A worker whose reads are never answered."""

from outages.relay import Relay


def test_a_stalled_worker_fails_the_job_without_further_attempts(spark, maintd, cluster, bucket):
    catalog = spark.iceberg_catalog(on=bucket, type="jdbc")
    table = catalog.table("t")
    spark.sql(f"CREATE TABLE {table} (id BIGINT) USING iceberg")
    spark.sql(f"INSERT INTO {table} SELECT id FROM range(0, 6, 1, 6)")
    before = set(bucket.keys())
    maintd.config["rules"] = [{"tables": table, "jobs": ["compact"]}]
    maintd.config["limits"]["stall_timeout"] = "2s"
    with Relay(bucket.endpoint) as store:
        maintd.add_catalog(catalog, properties=catalog.settings["properties"] | {"s3.endpoint": store.uri})
        store.stall(rb"^GET \S+\.parquet")
        [worker] = cluster.workers(1)
        [job] = maintd.run("run")[1]["jobs"]
    assert job["state"] == "failed" and "limits.stall_timeout" in job["error"]["message"]
    assert len(cluster.attempts(worker)) == 1
    assert set(bucket.keys()) == before
