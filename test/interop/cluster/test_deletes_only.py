"""Deletes that are compacted on workers, and committed by another process."""

from pathlib import Path

import pytest

from daemon.helpers import Daemon
from iceberg_deletes.conftest import changes  # noqa: F401
from iceberg_deletes.helpers import rows_with_lineage
from iceberg_deletes.test_deletes_only_histories import History


@pytest.mark.full
@pytest.mark.parametrize("seed", [3, 7])  # Versions 2 and 3, both with several partitions.
def test_workers_compact_the_deletes_of_a_history(spark, maintd, cluster, changes, seed):  # noqa: F811
    h = History(spark, maintd, changes, spark.iceberg_catalog(), seed)
    h.play("aEgpPU")
    rows, data_files = rows_with_lineage(h.t), h.snapshots.dataFiles(h.java)
    maintd.config["rules"] = [{"tables": "*", "jobs": ["analyze"]}]
    workers = cluster.workers(2)
    daemon = Daemon(maintd, interval="1h")

    result = daemon("compact", h.t.name, "--deletes-only")

    assert sum(len(cluster.attempts(worker)) for worker in workers) > 0
    assert result["delete_files_added"] > 0
    assert (rows_with_lineage(h.t), h.snapshots.dataFiles(h.java)) == (rows, data_files)
    h.snapshots.checkTidy(h.java)
    changes.audit(h.java)
    assert not [path for path in Path(h.t.location).rglob("*") if path.is_file() and "_maintd_cluster" in str(path)]
