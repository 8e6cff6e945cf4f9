"""Workers do the compactions that readers wait for."""

import pytest

from daemon.helpers import Daemon
from default_rule.watch import look
from paimon_keys.helpers import KeyedTable


@pytest.mark.full
def test_a_worker_makes_new_rows_visible(spark, maintd, cluster):
    table = KeyedTable.planned(spark, maintd).create("id INT, v STRING", options={"deletion-vectors.enabled": "true"})
    maintd.config["rules"] = [{"tables": "*"}]
    [worker] = cluster.workers(1)
    daemon = Daemon(maintd)

    for value in "ab":
        table.insert(f"(1, '{value}')", f"(2, '{value}')")
        assert look(daemon, str(table))["invisible_since"] is None
        assert table.rows() == [(1, value), (2, value)]

    assert cluster.attempts(worker)
    assert [job for job in daemon.jobs() if job["error"]] == []
