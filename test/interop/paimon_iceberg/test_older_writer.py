"""Paimon 1.3 records neither the identity of its commits nor row ids."""

from itertools import count
from pathlib import Path

import pytest

from paimon_iceberg.helpers import VECTORS


@pytest.mark.full
def test_flink_with_an_older_paimon_builds_on_our_versions(table, java):
    writer = Path(__file__).parents[1] / "paimon" / "FlinkWriter.java"
    flink = java.start(writer, table.catalog.warehouse, ", 'cache-enabled' = 'false'", engine="flink")
    numbers = count(1)

    def run(*statements: str) -> None:
        for statement in statements:
            flink.send(statement)
            flink.wait_for_line(f"done {next(numbers)}")

    table.create("id INT, p STRING", "p")
    run("INSERT INTO db.t VALUES (1, 'a'), (2, 'b')", "INSERT INTO db.t VALUES (3, 'a')")
    uuid, _ = table.history()
    table.compact()
    table.check_published(uuid)
    run("INSERT OVERWRITE db.t VALUES (4, 'a')")
    table.check_published(uuid)

    table.spark.sql(f"DROP TABLE {table}")
    table.create("id INT, v STRING", options={"primary-key": "id", "bucket": "1"} | VECTORS)
    run("INSERT INTO db.t VALUES (1, 'a'), (2, 'b')")
    table.maintd("compact", table)
    uuid, _ = table.history()
    run("INSERT INTO db.t /*+ OPTIONS('write-only' = 'false') */ VALUES (2, 'c')", "INSERT INTO db.t VALUES (1, 'd')")
    table.maintd("compact", table)
    table.check_published(uuid)
    assert table.iceberg_rows() == [(1, "d"), (2, "c")]
