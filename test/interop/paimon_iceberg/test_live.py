"""The daemon, and a Java writer that commits meanwhile."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from daemon.helpers import Daemon
from default_rule.events import Events
from default_rule.watch import look
from paimon_iceberg.helpers import STORAGE


def create_events(table, options: dict) -> Events:
    table.create("id BIGINT NOT NULL, version INT, payload STRING", options=options)
    return Events(table.spark, table.catalog)


def test_the_daemon_maintains_the_table_and_not_its_mirror(table, maintd):
    events = create_events(table, {STORAGE: "hadoop-catalog"})
    for _ in range(30):
        events.append()
    uuid, _ = table.history()
    mirror = {"format": "iceberg", "type": "filesystem", "warehouse": f"{table.catalog.warehouse}/iceberg"}
    maintd.config["catalogs"]["mirror"] = mirror
    maintd.config["rules"] = [{"tables": "*"}]

    daemon = Daemon(maintd)
    entry = look(daemon, str(table))
    assert table.hint() == table.head() > 30, entry
    assert "mirrors the Paimon table" in str([look(daemon, "mirror.db.t"), daemon.jobs()])
    daemon.process.signal(15)
    daemon.process.wait()

    assert len(table.iceberg_rows("file_path", part="#files")) < 10
    events.append(rows=10)
    table.check_published(uuid)


@pytest.mark.full
@pytest.mark.parametrize("retained", [1000, 10])
def test_beside_a_live_writer(table, maintd, retained):
    events = create_events(table, {"snapshot.num-retained.max": retained})
    events.append(rows=10)
    uuid, _ = table.history()

    def write() -> None:
        for _ in range(150):
            events.append(rows=10)
            time.sleep(0.05)

    compactions = 0
    with ThreadPoolExecutor() as pool:
        writer = pool.submit(write)
        while not writer.done():
            compactions += table.compact()["files_added"]
        writer.result()

    assert compactions >= 5
    events.append(rows=10)  # maintd leaves the expiry to a writer that is at work.
    head = table.head()
    assert table.history() == (uuid, list(range(max(1, head - retained + 1), head + 1)))
    assert table.iceberg_rows("id") == [(id,) for id in range(events.next_id)]
    for id in table.history()[1][-10:]:
        assert table.iceberg_rows("id", at=id) == table.spark.rows(f"SELECT id FROM {table} VERSION AS OF {id}")
