import pytest

from paimon.helpers import Table


@pytest.fixture
def table(spark, maintd) -> Table:
    """A table on local disk that is yet to be created."""
    return Table.planned(spark, maintd)
