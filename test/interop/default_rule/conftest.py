import pytest

from default_rule.events import Events


@pytest.fixture(params=["paimon", "iceberg"])
def table(request, spark, maintd) -> Events:
    """A table that is yet to be created, under a rule that names only the tables."""
    catalog = getattr(spark, f"{request.param}_catalog")()
    maintd.add_catalog(catalog)
    maintd.config["rules"] = [{"tables": "*"}]
    return Events(spark, catalog)
