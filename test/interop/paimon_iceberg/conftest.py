import pytest

from paimon_iceberg.helpers import Exported


@pytest.fixture
def table(spark, maintd) -> Exported:
    """A table for maintd to maintain, which is yet to be created."""
    return Exported.planned(spark, maintd)


@pytest.fixture
def twin(spark, maintd) -> Exported:
    """Another, for Java to maintain."""
    return Exported.planned(spark, maintd)
