import pytest

from paimon_aggregates.helpers import AggregatedTable


@pytest.fixture
def table(spark, maintd) -> AggregatedTable:
    """A table on local disk that is yet to be created."""
    return AggregatedTable.planned(spark, maintd)


@pytest.fixture
def twin(spark, maintd) -> AggregatedTable:
    """Another, which gets the same writes and which only Java compacts."""
    return AggregatedTable.planned(spark, maintd)
