"""Spark inserts four batches into a table that is ordered by id. Each batch has ids from the whole range."""

import itertools

import pyarrow.parquet as pq

from default_rule.events import NEW_ROW
from live import procedures
from live.play import Play
from live.workload import Workload

BATCHES = 4
FILES_IN_A_BATCH = 8
ROWS = 480_000  # About 16 MiB.
# A group must have several outputs. As by default, a file has four row groups.
SIZES = {"write.target-file-size-bytes": 4 << 20, "write.parquet.row-group-size-bytes": 1 << 20}


def play(play: Play) -> None:
    table = play.table().create(SIZES)
    play.spark.sql(f"ALTER TABLE {table.name} WRITE ORDERED BY id")
    play.spark.set("spark.sql.shuffle.partitions", str(FILES_IN_A_BATCH))
    for batch in range(BATCHES):
        play.spark.sql(f"INSERT INTO {table.name} SELECT {NEW_ROW} FROM range({batch}, {ROWS}, {BATCHES})")
    table.next_id = ROWS
    play.spark.set("spark.sql.shuffle.partitions", "1")
    inputs = _live_paths(play)
    before = play.lookup_bytes()

    with play.maintained():
        play.maintainer.catch_up()

    outputs = [_ids(play, path) for path in _live_paths(play) - inputs]
    in_order = sum(ids == sorted(ids) for ids in outputs)
    play.want("Several outputs, each sorted", f"{in_order} of {len(outputs)}", 2 <= in_order == len(outputs))
    ranges = [(min(ids), max(ids)) for ids in outputs]
    overlaps = sum(a[0] <= b[1] and b[0] <= a[1] for a, b in itertools.combinations(ranges, 2))
    play.want("No two outputs overlap", f"{overlaps} pairs do", overlaps == 0)
    growth = play.figures.lookup_bytes / before
    play.want("A lookup reads no more than before", f"{growth:.2f} times", growth <= 1)


def _live_paths(play: Play) -> set[str]:
    return {path for (path,) in play.spark.sql(f"SELECT file_path FROM {play.tables[0].name}.data_files")}


def _ids(play: Play, path: str) -> list[int]:
    file = pq.read_table(path.removeprefix("s3://"), columns=["id"], filesystem=play.bucket.filesystem)
    return file["id"].to_pylist()


# Of Paimon's tables that maintd compacts, only those with a primary key have an order. flink-upserts plays one.
WORKLOAD = Workload("sorted-table", play, formats=("iceberg",), procedure=procedures.sort)
