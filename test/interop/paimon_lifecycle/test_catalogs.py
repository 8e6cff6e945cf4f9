"""Both jobs on tables that a catalog serves."""

import pytest
from pypaimon import CatalogFactory

from managed_catalog.conftest import serve  # noqa: F401


@pytest.mark.full
def test_a_rest_catalog_hears_of_the_drop_and_a_tag_keeps_the_rows(serve, bucket, maintd):  # noqa: F811
    table, client = serve(bucket)
    options = {"partition.expiration-time": "7 d", "tag.automatic-creation": "process-time"}
    table.create("id INT, dt STRING", "dt", options | {"metastore.partitioned-table": "true"})
    table.insert("(1, '2020-01-01'), (2, '2999-01-01')")

    assert maintd("expire-partitions", table)["partitions_dropped"] == 1
    listed = CatalogFactory.create(client).list_partitions_paged("db.t").elements
    assert [partition.spec["dt"] for partition in listed] == ["2999-01-01"]

    expire = ("expire", table, "--retain-last", "1", "--older-than", "0")
    assert maintd(*expire)["snapshots_expired"] == 0  # the first one awaits its tag
    [tag] = maintd("tags", table)["created"]
    assert maintd(*expire)["snapshots_expired"] == 1
    table.insert("(3, '2999-01-01')")
    assert table.rows() == [(2, "2999-01-01"), (3, "2999-01-01")]
    assert table.rows(f"VERSION AS OF '{tag['name']}'") == [(1, "2020-01-01"), (2, "2999-01-01")]
