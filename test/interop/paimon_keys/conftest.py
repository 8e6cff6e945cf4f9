import pytest

from paimon_keys.helpers import KeyedTable


@pytest.fixture
def table(spark, maintd) -> KeyedTable:
    """A table on local disk that is yet to be created."""
    return KeyedTable.planned(spark, maintd)


@pytest.fixture
def twin(spark, maintd) -> KeyedTable:
    """Another, which gets the same writes and which maintd leaves alone."""
    return KeyedTable.planned(spark, maintd)
