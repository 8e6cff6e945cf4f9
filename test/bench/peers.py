"""Merges a folder's Parquet files with a native library: `peers.py TOOL FOLDER`. Prints the cost and the outputs.

Each gets its cheapest zstd level. Imports, and making the folder a Delta table, are not timed.
"""

import json
import os
import sys
from collections.abc import Callable
from pathlib import Path

import usage

ROW_GROUP_ROWS = 1 << 20
# Given a dictionary, pyarrow keeps it for these although it does not pay.
MANY_VALUES = {"l_partkey", "l_extendedprice", "l_comment"}

Merge = Callable[[], object]


def with_pyarrow(folder: Path, inputs: list[str]) -> Merge:
    import pyarrow
    from pyarrow import parquet

    def merge() -> None:
        schema = parquet.read_schema(inputs[0])
        options = {
            "compression": "zstd",
            "compression_level": 1,
            "store_decimal_as_integer": True,
            "use_dictionary": [name for name in schema.names if name not in MANY_VALUES],
        }
        with parquet.ParquetWriter(folder / "merged.parquet", schema, **options) as writer:
            pending, rows = [], 0
            for path in inputs:
                pending.append(parquet.ParquetFile(path).read())
                rows += pending[-1].num_rows
                if rows >= ROW_GROUP_ROWS or path == inputs[-1]:
                    writer.write_table(pyarrow.concat_tables(pending), row_group_size=rows)
                    pending, rows = [], 0

    return merge


def with_duckdb(folder: Path, inputs: list[str]) -> Merge:
    import duckdb

    connection = duckdb.connect(config={"autoinstall_known_extensions": False})
    connection.execute("SET enable_progress_bar = false")
    statement = "COPY (FROM read_parquet($inputs)) TO $output (FORMAT parquet, COMPRESSION zstd, COMPRESSION_LEVEL 1)"
    return lambda: connection.execute(statement, {"inputs": inputs, "output": str(folder / "merged.parquet")})


def with_delta_rs(folder: Path, _inputs: list[str]) -> Merge:
    import deltalake

    deltalake.convert_to_deltalake(folder)
    properties = deltalake.WriterProperties(compression="ZSTD", compression_level=1)
    return lambda: deltalake.DeltaTable(folder).optimize.compact(target_size=512 << 20, writer_properties=properties)


PEERS = {"pyarrow": with_pyarrow, "duckdb": with_duckdb, "delta-rs": with_delta_rs}


def main(tool: str, folder: Path) -> None:
    inputs = sorted(map(str, folder.glob("*.parquet")))
    used = usage.of_process(os.getpid(), PEERS[tool](folder, inputs))
    print(json.dumps({"usage": used, "outputs": sorted({*map(str, folder.glob("*.parquet"))} - {*inputs})}))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
