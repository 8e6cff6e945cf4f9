import pytest

from paimon.helpers import Table
from paimon_keys.helpers import KeyedTable


@pytest.fixture
def table(spark, maintd) -> Table:
    """A table on local disk that is yet to be created."""
    return Table.planned(spark, maintd)


@pytest.fixture
def keyed(spark, maintd) -> KeyedTable:
    """The same, with a primary key."""
    return KeyedTable.planned(spark, maintd)
