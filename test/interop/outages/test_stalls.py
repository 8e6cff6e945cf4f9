"""Requests that are never answered, while others work."""

import urllib.request

import pytest

from daemon.helpers import AT_ONCE, TOKEN, Daemon, Table
from metastores import helpers as served
from outages.relay import Relay

DATA_READS = rb"^GET \S+\.parquet"


def metric(daemon: Daemon, name: str, *labels: str) -> float:
    request = urllib.request.Request(f"{daemon.url}/metrics", headers={"Authorization": f"Bearer {TOKEN}"})
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as reply:
        lines = [line for line in reply.read().decode().splitlines() if line.startswith(name)]
    return sum(float(line.split()[-1]) for line in lines if all(label in line for label in labels))


@pytest.fixture
def store(bucket):
    with Relay(bucket.endpoint) as relay:
        yield relay


@pytest.fixture
def tables(spark, maintd, bucket, store) -> list[str]:
    """Two tables that are due for compaction, on a store that maintd reaches through the relay."""
    catalog = spark.iceberg_catalog(on=bucket, type="jdbc")
    maintd.add_catalog(catalog)
    maintd.config["catalogs"][catalog.name]["properties"] = catalog.settings["properties"] | {"s3.endpoint": store.uri}
    maintd.config["rules"] = [{"tables": "*", "jobs": ["compact"], "options": AT_ONCE}]
    names = [catalog.table(name) for name in "ab"]
    for name in names:
        spark.sql(f"CREATE TABLE {name} (id BIGINT) USING iceberg")
        spark.sql(f"INSERT INTO {name} SELECT id FROM range(0, 6, 1, 6)")
    return names


def test_jobs_whose_reads_stall_fail_and_raise_the_metrics(spark, maintd, store, tables):
    maintd.config["limits"] = {"stall_timeout": "2s"}
    store.stall(DATA_READS)
    daemon = Daemon(maintd)
    daemon.until(lambda: metric(daemon, "maintd_jobs_total", 'state="failed"') >= 2, "two failures")
    assert "stopping a job that makes no progress" in daemon.process.stderr
    assert "limits.stall_timeout" in daemon.jobs()[-1]["error"]["message"]

    store.stall(None)
    daemon.until(lambda: metric(daemon, "maintd_jobs_total", 'state="done"') == 2, "both compactions")
    for name in tables:
        assert spark.rows(f"SELECT * FROM {name}") == [(id,) for id in range(6)]
        assert spark.value(f"SELECT count(*) FROM {name}.data_files") == 1


def test_another_catalog_is_maintained_while_one_is_stalled(spark, maintd, store, tables):
    maintd.config["limits"] = {"threads": 2, "stall_timeout": "1h"}
    store.stall(DATA_READS)
    healthy = Table(spark, maintd, "paimon")
    daemon = Daemon(maintd)
    daemon.until(lambda: store.met, "a stalled read")
    healthy.feed(1, 6)
    daemon.until(lambda: any(job["state"] == "done" for job in daemon.jobs()), "the other catalog's job")
    assert sorted(job["state"] for job in daemon.jobs()) == ["done", "running"]
    assert healthy.file_count() == 1
    healthy.check_rows()


def test_a_look_at_a_table_that_stalls_fails(maintd, store, tables):
    maintd.config["limits"] = {"stall_timeout": "1s"}
    store.stall(rb"^GET \S+\.avro")
    _, result = maintd.run("run")
    assert [failure["name"] for failure in result["failures"]] == tables
    assert all("limits.stall_timeout" in failure["error"] for failure in result["failures"])


@served.on("iceberg-postgres", "iceberg-hive")
def test_a_listing_that_stalls_fails(request, maintd, kind):
    table = served.Table(request, kind, local=True)
    maintd.config |= {"limits": {"stall_timeout": "2s"}, "rules": [{"tables": "*"}]}
    with Relay(table.uri) as catalog:
        table.settings["uri"] = catalog.uri
        catalog.stall(b"iceberg_tables|get_all_databases")
        _, result = maintd.run("run")
    [failure] = result["failures"]
    assert failure["name"] == table.catalog.name and "limits.stall_timeout" in failure["error"]
