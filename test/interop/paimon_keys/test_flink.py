"""A streaming Flink job goes on writing while maintd compacts."""

from pathlib import Path

import pytest

NUMBERS = 15_000


@pytest.mark.full
def test_flink_writes_through_compactions_with_no_restart_and_no_lost_row(table, java):
    sums = {f"fields.{name}.aggregate-function": "sum" for name in ("total", "seen")}
    table.create(
        "id INT, total BIGINT, seen INT, latest INT", options={"merge-engine": "aggregation", "bucket": "2", **sums}
    )
    flink = java.start(Path(__file__).with_name("FlinkUpserter.java"), table.catalog.warehouse, NUMBERS, engine="flink")
    flink.wait_until(lambda: (table.folder / "snapshot" / "snapshot-1").exists(), "the first commit")
    ours = []

    while flink.running:
        ours += table.compact(*["--full"] * (len(ours) % 4 == 3))["snapshot_ids"]

    flink.wait()  # With no restart strategy, any failure ends the job.
    writes = table.spark.rows(f"SELECT snapshot_id FROM {table.system('snapshots')} WHERE commit_kind = 'APPEND'")
    assert sum(int(id) < writes[-1][0] for id in ours) >= 3
    numbers = [range(id or 100, NUMBERS + 1, 100) for id in range(100)]
    assert table.rows() == [(id, sum(each), len(each), each[-1]) for id, each in enumerate(numbers)]
    assert max(table.levels()) == 5
