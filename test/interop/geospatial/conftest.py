from pathlib import Path

import pytest

from iceberg.conftest import api, create
from paimon.conftest import table

__all__ = ["api", "create", "table"]


@pytest.fixture
def footers(spark):
    return spark.load(Path(__file__).with_name("Footers.java"))
