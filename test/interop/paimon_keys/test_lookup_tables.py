"""What surrounds a compaction by lookup: buckets, files, statistics, clean-up and workers."""

import json

import pyarrow.parquet as pq
import pytest

from cluster.conftest import Cluster
from daemon.helpers import Daemon
from paimon_keys.cases import CHANGES
from paimon_keys.helpers import key_of

RECOMMENDED = {"changelog-producer": "lookup", "deletion-vectors.enabled": "true"}
SUM = {"merge-engine": "aggregation", "fields.n.aggregate-function": "sum"}


def replay(state: dict, changes: list[str]) -> list[str]:
    """Applies changes as a strict consumer would, and returns its rows."""
    for change in changes:
        kind, row = change[:2], change[2:]
        if kind in ("-U", "-D"):
            assert state.pop(key_of(row)) == row
        else:
            assert state.setdefault(key_of(row), row) is row
    return sorted(state.values())


def test_dynamic_buckets_keep_their_hash_index_and_get_one_vector_file_each(table):
    options = {"primary-key": "id,p", "bucket": "-1", "dynamic-bucket.target-row-num": "1500", **RECOMMENDED}
    table.create("id INT, n BIGINT, p INT", "p", {**options, "index-file-in-data-file-dir": "true"})
    state = {}
    for n, step in enumerate([1, 97, 89]):
        table.spark.sql(f"INSERT INTO {table} SELECT id, xxhash64(id, {n}), id % 2 FROM range(0, 6000, {step})")
        table.compact()
        assert replay(state, table.new_changes()) == table.read()

    indexes = table.spark.rows(f"SELECT index_type, partition, bucket FROM {table.system('table_indexes')}")
    assert len(indexes) == len(set(indexes)) == 8
    assert table.rust_rows() == table.rows() and len(state) == 6000

    table.maintd("expire", table, "--older-than", "0", "--retain-last", "1", "--writer-grace", "0")
    assert table.maintd("check", table)["problems"] == 0
    table.spark.sql(f"DELETE FROM {table} WHERE id % 5 = 0")
    table.compact()
    assert replay(state, table.new_changes()) == table.read() and len(state) == 4800


def test_a_file_that_only_moves_up_is_read_for_its_changelog(table):
    names = {"changelog-file.prefix": "log-", "changelog-file.compression": "gzip", "changelog-file.stats-mode": "none"}
    table.create("id INT, v STRING", options={**RECOMMENDED, **names})
    state = {}
    for seed, rows in enumerate([3000, 20]):
        table.write(seed, 1, rows, range(4000))

        result = table.compact()

        assert (result["files_upgraded"], result["files_added"], result["changelog_files"]) == (1, 0, 1)
        changes = table.new_changes()
        assert replay(state, changes) == table.read()
        assert table.snapshot(*result["snapshot_ids"])["changelogRecordCount"] == len(changes)
    logs = [pq.ParquetFile(path).metadata for path in table.folder.glob("bucket-0/log-*.parquet")]
    assert [log.row_group(0).column(0).compression for log in logs] == ["GZIP", "GZIP"]


@pytest.mark.parametrize(
    "options",
    [
        {"changelog-producer": "lookup", **SUM},
        pytest.param({**RECOMMENDED, **SUM}, marks=pytest.mark.full),
        pytest.param({**RECOMMENDED, **SUM, "deletion-vectors.merge-on-read": "true"}, marks=pytest.mark.full),
        pytest.param({"merge-engine": "first-row"}, marks=pytest.mark.full),
    ],
    ids=["lookup", "vectors", "merge on read", "first row"],
)
def test_analyze_sees_the_rows_that_readers_do(table, options):
    table.create("id INT, n BIGINT, noise BIGINT", options=options)
    for rows, compacts in (3000, True), (20, True), (3010, False):
        table.spark.sql(f"INSERT INTO {table} SELECT id, 1, xxhash64(id) FROM range({rows})")
        if compacts:
            table.compact()

    table.maintd("analyze", table)

    [(rows, columns)] = table.spark.rows(f"SELECT mergedRecordCount, colstat FROM {table.system('statistics')}")
    shown = table.rows()
    assert (rows, int(json.loads(columns)["n"]["max"])) == (len(shown), max(row[1] for row in shown))


@pytest.mark.full
def test_a_minor_compaction_does_not_pass_for_a_full_one(table):
    table.create("id INT, v STRING", options={"full-compaction.delta-commits": "10"})
    table.write(1, 1, 3000, range(4000))
    table.compact("--full")
    compacted = table.rows()
    table.write(2, 2, 10, range(4000))

    assert table.compact("-o", "compaction.force-up-level-0=true")["snapshot_ids"]

    table.alter("SET TBLPROPERTIES ('scan.mode' = 'compacted-full')")
    assert table.rows() == compacted


@pytest.mark.full
def test_a_worker_looks_keys_up_and_another_process_commits(table, maintd, temporal):
    table.create("id INT, n BIGINT, v STRING", options={**RECOMMENDED, **SUM, "bucket": "2"})
    cluster = Cluster(maintd, temporal)
    [worker], daemon, state = cluster.workers(1), Daemon(maintd), {}
    for seed, (commits, rows) in enumerate([(1, 5000), (1, 40), (2, 40), (1, 40)]):
        table.write(seed, commits, rows, range(5000), CHANGES if seed else "+I")

        assert daemon("compact", table)["changelog_rows"] > 0

        assert replay(state, table.new_changes()) == table.read()
    assert len(cluster.attempts(worker)) == 8 and max(table.levels()) == 5 > min(table.levels())
