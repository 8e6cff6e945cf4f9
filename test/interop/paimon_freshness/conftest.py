import pytest

from paimon_keys.helpers import KeyedTable


@pytest.fixture
def table(spark, maintd) -> KeyedTable:
    """A table that is yet to be created, under a rule that names only the tables."""
    maintd.config["rules"] = [{"tables": "*"}]
    return KeyedTable.planned(spark, maintd)
