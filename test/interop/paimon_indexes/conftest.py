import pytest

from paimon_indexes.helpers import IndexedTable


@pytest.fixture
def table(spark, maintd) -> IndexedTable:
    """A table on local disk that is yet to be created."""
    return IndexedTable.planned(spark, maintd)
