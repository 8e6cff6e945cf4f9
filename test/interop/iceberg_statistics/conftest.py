from pathlib import Path

import pytest

from iceberg.conftest import api, create
from iceberg_rest.conftest import on_s3

__all__ = ["api", "create", "on_s3"]


@pytest.fixture
def oracle(spark):
    return spark.load(Path(__file__).with_name("JavaStatistics.java"))
