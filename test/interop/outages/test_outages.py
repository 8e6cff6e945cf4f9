"""A catalog or a store that is away for four seconds costs no finished work."""

import time

import pytest

from harness.process import free_port
from iceberg.helpers import Table
from iceberg_rest.gateway import Forward, Gateway, Reply
from iceberg_rest.server import rest_server
from metastores import helpers as served
from outages.relay import Relay

# The first request of a commit that changes something in the catalog.
COMMIT = b"UPDATE iceberg_tables|INSERT INTO paimon_distributed_locks|alter_table|\x00\x00\x00\x04lock"


@pytest.fixture(scope="module")
def rest(tmp_path_factory):
    with rest_server(tmp_path_factory.mktemp("rest")) as server:
        yield server


@pytest.mark.parametrize("status", [429, 503])
def test_the_daemon_commits_after_four_seconds_of_refusals(spark, maintd, rest, status):
    times = []

    def refuse(forward: Forward) -> Reply:
        times.append(time.monotonic())
        return (status, b"") if times[-1] - times[0] < 4 else forward()

    with Gateway(rest.uri) as gateway:
        t = Table(spark, maintd, rest.catalog(spark, {"uri": gateway.uri}), "id INT")
        maintd.add_catalog(t.catalog, uri=gateway.uri)
        maintd.config["rules"] = [{"tables": t.name, "jobs": ["compact"]}]
        t.insert(*(f"({id})" for id in range(5)))
        gateway.faults = [refuse] * 100
        assert [job["state"] for job in maintd("run")["jobs"]] == ["done"]
        assert len(times) > 1 and "waiting for the end of an outage" in maintd.stderr

        gateway.faults = []
        t.insert("(5)")
        assert [snapshot.operation() for snapshot in t.java.snapshots()].count("replace") == 1
        assert t.rows() == [(id,) for id in range(6)]


@served.on("iceberg-postgres", "paimon-postgres", "iceberg-mysql", "paimon-mysql", "iceberg-hive", "paimon-hive")
def test_a_commit_outlasts_a_restart_of_the_catalog(request, kind):
    table = served.Table(request, kind)
    with Relay(table.uri) as catalog:
        table.settings["uri"] = catalog.uri
        if table.server == "mysql":  # The relay must see the statements.
            table.settings["properties"] = table.settings["properties"] | {"jdbc.sslMode": "DISABLED"}
        catalog.restart_at(COMMIT)
        assert table.compact()["files_removed"] == 3
    assert catalog.met == 1
    table.append(3).finish()
    assert (table.ids(), table.file_count()) == ([0, 1, 2, 3], 2)


@pytest.mark.parametrize(
    ("type", "uri"), [("rest", "http://{}"), ("sql", "postgres://{}/lake"), ("hive", "thrift://{}")]
)
def test_with_no_work_at_stake_a_catalog_that_is_down_is_not_waited_for(maintd, type, uri):
    address = uri.format(f"127.0.0.1:{free_port()}")
    maintd.config["catalogs"]["lake"] = {"format": "iceberg", "type": type, "uri": address}
    assert "refused" in maintd("compact", "lake.db.t", expect=1)["error"]["message"]
    assert "outage" not in maintd.stderr
