import pytest

from managed_catalog.conftest import serve  # noqa: F401
from paimon_cleanup.helpers import CleanedTable


@pytest.fixture
def table(spark, maintd) -> CleanedTable:
    """A table on local disk that is yet to be created."""
    return CleanedTable.planned(spark, maintd)
