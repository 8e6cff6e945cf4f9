"""Reads rows with DuckDB: to check them, and to time a scan."""

import functools
import time
from pathlib import Path

import duckdb

COLUMNS = {
    **dict.fromkeys(("l_orderkey", "l_partkey", "l_suppkey"), "LONG"),
    "l_linenumber": "INT",
    **dict.fromkeys(("l_quantity", "l_extendedprice", "l_discount", "l_tax"), "DECIMAL"),
    **dict.fromkeys(("l_returnflag", "l_linestatus"), "TEXT"),
    **dict.fromkeys(("l_shipdate", "l_commitdate", "l_receiptdate"), "DATE"),
    **dict.fromkeys(("l_shipinstruct", "l_shipmode", "l_comment"), "TEXT"),
}
SURVIVES_DELETES = "l_partkey % 20 <> 0"

_WHOLE_ROW = f"hash({', '.join(COLUMNS)})"
_KEY_AND_VERSION = "hash(l_orderkey, l_linenumber, l_quantity)"
_SCAN = """
    SELECT l_returnflag, l_linestatus, sum(l_quantity), sum(l_extendedprice * (1 - l_discount) * (1 + l_tax)),
        max(l_shipdate), max(l_orderkey % 1000), sum(l_partkey), sum(strlen(l_comment))
    FROM read_parquet($files) GROUP BY ALL
"""


@functools.cache
def _connection(**settings: int) -> duckdb.DuckDBPyConnection:
    connection = duckdb.connect(config={"autoinstall_known_extensions": False, **settings})
    connection.execute("SET enable_progress_bar = false; SET enable_external_file_cache = false")
    return connection


def expected(text: Path) -> dict[str, list[int]]:
    """Sums up the generator's text, as all rows and as those that survive the deletes: count, whole rows, keys."""
    types = {name: "DECIMAL(15,2)" if kind == "DECIMAL" else kind for name, kind in COLUMNS.items()}
    query = f"""
        SELECT {SURVIVES_DELETES}, count(*), sum({_WHOLE_ROW}), sum({_KEY_AND_VERSION})
        FROM read_csv($text, delim = '|', header = false, auto_detect = false, columns = $types) GROUP BY 1 ORDER BY 1
    """
    parameters = {"text": str(text), "types": {**types, "after_the_last_bar": "TEXT"}}
    (_, *deleted), (_, *survivors) = _connection().execute(query, parameters).fetchall()
    return {"all": [a + b for a, b in zip(deleted, survivors, strict=True)], "survivors": survivors}


def match(files: list[Path], wanted: list[int], copies: int) -> bool:
    """Compares files with sums from `expected`. Of several copies only three columns are read, to save time."""
    count, whole_rows, keys = wanted
    hashed, total = (_WHOLE_ROW, whole_rows) if copies == 1 else (_KEY_AND_VERSION, keys)
    query = f"SELECT count(*), sum({hashed}) FROM read_parquet($files)"
    return _connection().execute(query, {"files": [*map(str, files)]}).fetchone() == (count * copies, total * copies)


def scan_seconds(files: list[Path]) -> float:
    """The CPU time of a grouped aggregate over ten columns, on one thread."""
    start = time.process_time()
    _connection(threads=1).execute(_SCAN, {"files": [*map(str, files)]}).fetchall()
    return time.process_time() - start
