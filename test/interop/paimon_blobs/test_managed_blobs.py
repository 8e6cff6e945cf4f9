"""Blobs of primary-key tables. Paimon's own collector of unused blob files judges the sidecars."""

import json
from datetime import UTC, datetime
from pathlib import Path

import pytest

from daemon.helpers import AT_ONCE, Daemon
from default_rule.watch import look
from paimon.helpers import Table
from paimon_blobs.helpers import BLOB, KEYED, clean_up

COLUMNS = (
    f"id INT, picture {BLOB}, pages ARRAY<BINARY> COMMENT '__BLOB_FIELD', "
    "sizes MAP<STRING, BINARY> COMMENT '__BLOB_FIELD', p STRING"
)
COMMITS = [
    "(1, X'01', array(X'11', NULL), map('a', X'21'), 'ü😀'), (2, X'02', NULL, NULL, 'ü😀')",
    "(3, X'03', NULL, NULL, 'ü😀')",
    "(3, X'04', NULL, NULL, 'ü😀')",
    "(4, NULL, array(X'12'), NULL, 'ü😀')",
    "(1, NULL, NULL, map('b', X'22', 'c', NULL), 'ü😀')",
]


def create(table: Table, options: dict) -> Table:
    table.create(COLUMNS, "p", KEYED | {"primary-key": "id,p"} | options)
    table.insert(*COMMITS)
    return table


def blob_files(table: Table) -> list[bytes]:
    return sorted(path.read_bytes() for path in table.folder.rglob("data-*.managed.blob"))


def collect_blobs(table: Table) -> None:
    now = datetime.now(UTC).strftime("%Y-%m-%d %H:%M:%S.%f")[:-3]
    table.call("remove_orphan_blobs", f"older_than => '{now}', mode => 'local'")


def sidecars(table: Table) -> list[Path]:
    return list(table.folder.rglob("data-*.blobref"))


@pytest.mark.full
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"merge-engine": "partial-update", "data-file.thin-mode": "true"},
        {"merge-engine": "first-row"},
        {"deletion-vectors.enabled": "true", "file-index.bloom-filter.columns": "id"},
    ],
    ids=["deduplicate", "partial-update", "first-row", "vectors-and-index"],
)
def test_the_same_blobs_survive_as_after_javas_compaction(spark, maintd, options):
    ours, theirs = tables = [create(Table.planned(spark, maintd), options) for _ in range(2)]
    written = blob_files(ours)

    maintd("compact", ours, "--full")
    theirs.call("compact")
    clean_up(ours)
    theirs.expire()
    assert blob_files(ours) == written and len(sidecars(ours)) == 1
    for table in tables:
        collect_blobs(table)

    assert blob_files(ours) == blob_files(theirs) != written
    assert ours.rows() == theirs.rows() and len(ours.rows()) == 4

    for table in tables:
        table.insert("(2, X'05', NULL, NULL, 'ü😀'), (5, X'06', NULL, NULL, 'ü😀')")
        table.call("compact")
    assert ours.rows() == theirs.rows()


def test_the_daemon_compacts_and_analyses(table, maintd):
    before = create(table, {}).rows()
    maintd.config["rules"] = [{"tables": "*", "options": AT_ONCE}]
    daemon = Daemon(maintd)

    assert look(daemon, str(table))["state"] == "healthy"
    daemon("analyze", table)
    daemon.process.kill()

    [(rows, columns)] = table.spark.rows(f"SELECT mergedRecordCount, colstat FROM {table.system('statistics')}")
    assert (rows, sorted(json.loads(columns))) == (4, ["id", "p"])
    table.expire()
    collect_blobs(table)
    assert len(sidecars(table)) == len(table.files()) < len(COMMITS)
    assert table.rows() == before
