import pytest

from paimon_casts.helpers import RetypedTable


@pytest.fixture
def table(spark, maintd) -> RetypedTable:
    """A table on local disk that is yet to be created."""
    return RetypedTable.planned(spark, maintd)


@pytest.fixture
def twin(spark, maintd) -> RetypedTable:
    """Another, for Java to compact."""
    return RetypedTable.planned(spark, maintd)
