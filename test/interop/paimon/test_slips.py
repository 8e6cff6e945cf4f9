"""A size in the wrong unit, on each kind of table."""

import pytest


@pytest.mark.parametrize(
    "options",
    [{}, {"bucket": 1, "bucket-key": "id"}, {"bucket": 1, "primary-key": "id"}],
    ids=["append", "ordered", "primary-key"],
)
def test_a_target_of_a_few_bytes_is_refused(table, options):
    table.create("id BIGINT, v STRING", options=options)
    for _ in range(3):
        table.spark.sql(f"INSERT INTO {table} SELECT id, md5(string(id)) FROM range(0, 2000, 1, 1)")
    before = table.contents()

    refused = table.maintd("compact", table, "--full", "-o", "target-file-size-bytes=256", expect=2)

    assert "as in 256MiB" in refused["error"]["message"]
    assert table.contents() == before
