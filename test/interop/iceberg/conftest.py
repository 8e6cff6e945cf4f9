import pytest

from iceberg.helpers import HERE, Table


@pytest.fixture
def create(spark, maintd):
    """Makes a table from `COLUMNS [PARTITIONED BY FIELDS]`."""

    def make(definition, properties=None, *, type="hadoop", on=None, options=None):
        return Table(spark, maintd, spark.iceberg_catalog(on, options, type=type), definition, properties)

    return make


@pytest.fixture
def api(spark):
    return spark.load(HERE / "Tables.java")
