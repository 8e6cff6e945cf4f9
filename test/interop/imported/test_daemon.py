"""A default rule merges files that other programs wrote."""

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from daemon.helpers import Daemon
from default_rule.watch import look
from imported.tables import Imported

FILES = 11  # of each writer. The daemon waits for quiet until it has seen 20 appends


@pytest.mark.parametrize("format", ["iceberg", pytest.param("paimon", marks=pytest.mark.full)])
def test_the_daemon_merges_int96_and_overflowing_deltas(spark, maintd, format):
    """None of the files has field ids, and Iceberg has no name mapping."""
    table = Imported(spark, maintd, format, "n INT, at TIMESTAMP")
    for file in range(FILES):
        moments = pa.array([-1500 - file, 1_700_000_000_123_456_789], pa.timestamp("ns"))
        table.write(pa.table({"n": pa.array([1, 2], pa.int32()), "at": moments}), use_deprecated_int96_timestamps=True)
        path = table.new_path()
        # Neighbours lie at opposite ends of INT, so their differences need 33 bits.
        rows = "SELECT IF(i % 2 = 0, 2147483647 - i, -2147483648 + i)::INT AS n, make_timestamp(i) AS at"
        with duckdb.connect(config={"threads": 1}) as db:
            db.sql(f"COPY ({rows} FROM range(3000) t(i)) TO '{path}' (PARQUET_VERSION V2)")
        assert "DELTA_BINARY_PACKED" in pq.read_metadata(path).row_group(0).column(0).encodings
        with pytest.raises(OSError, match="bit width"):
            pq.read_table(path)
        table.add(path)
    before = table.rows()
    assert (before[0][0], before[-1][0]) == (-(2**31) + 1, 2**31 - 1)
    maintd("check", table.name, "--deep")
    maintd.config["rules"] = [{"tables": "*"}]

    daemon = Daemon(maintd)

    assert look(daemon, table.name)["state"] == "healthy"
    assert len(table.files()) <= 2  # the two writers' files differ in size, and may be merged apart
    assert table.rows() == before
    assert sum(pq.read_table(path).num_rows for path in table.files()) == len(before)
