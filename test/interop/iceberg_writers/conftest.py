import pytest

from iceberg_cleanup.conftest import create  # noqa: F401
from iceberg_writers.engines import Engine


@pytest.fixture
def clickhouse(tmp_path):
    return Engine("clickhouse", "clickhouse", tmp_path)


@pytest.fixture
def duckdb(tmp_path):
    return Engine("duckdb", "duckdb-iceberg", tmp_path)
