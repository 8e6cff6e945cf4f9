from pathlib import Path

import pytest

from iceberg_cleanup.helpers import Cleaned
from iceberg_deletes.conftest import changes  # noqa: F401
from iceberg_rest.conftest import on_disk  # noqa: F401


@pytest.fixture
def create(spark, maintd, request):
    """Makes a table, in a catalog of type hadoop, jdbc or rest."""
    upkeep = spark.load(Path(__file__).with_name("Upkeep.java"))

    def make(properties=None, *, definition="id BIGINT", type="hadoop", on=None):
        if type == "rest":
            catalog = request.getfixturevalue("on_disk").catalog(spark)
        else:
            catalog = spark.iceberg_catalog(on, type=type)
        return Cleaned(upkeep, spark, maintd, catalog, definition, properties)

    return make
