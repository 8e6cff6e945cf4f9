"""File indexes that one process writes and another commits."""

import pytest

from paimon_indexes.helpers import INDEXES, IndexedTable
from paimon_vectors.tables import COLUMNS, append


@pytest.mark.parametrize("threshold", ["500 b", pytest.param("1 mb", marks=pytest.mark.full)])
def test_a_workers_indexes_are_committed(spark, maintd, cluster, threshold):
    table = IndexedTable.planned(spark, maintd)
    table.create(COLUMNS, "p", INDEXES | {"file-index.in-manifest-threshold": threshold})
    append(table, *(range(start, start + 50) for start in range(0, 300, 50)))
    maintd.config["rules"] = [{"tables": "*"}]
    [worker] = cluster.workers(1)

    maintd("run")

    assert cluster.attempts(worker)
    assert len(table.files()) == 1
    table.assert_indexed("id", "v", "s")
