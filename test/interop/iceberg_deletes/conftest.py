from pathlib import Path

import pytest

from iceberg.conftest import api, create  # noqa: F401


@pytest.fixture
def changes(spark):
    return spark.load(Path(__file__).with_name("Changes.java"))
