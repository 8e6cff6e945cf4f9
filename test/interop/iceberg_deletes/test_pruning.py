"""Equality deletes are matched without reading most of the keys."""

from dataclasses import replace

import pyarrow.parquet as pq
import pytest

from iceberg_deletes.helpers import deletes
from paimon_lookup_cost.reads import RecordingRelay

SMALL_GROUPS = {"write.parquet.row-group-size-bytes": 512 << 10, "write.parquet.page-row-limit": 2000}
BLOOM_FILTERS = {"write.parquet.bloom-filter-enabled.column.id": "true"}
NUMBER = "CAST(conv(substr(md5(CAST(id AS STRING)), 1, 15), 16, 10) AS BIGINT) - 500000000000000000"


@pytest.mark.parametrize(
    ("stored", "latest", "key", "rows", "properties"),
    [
        pytest.param("STRING", "STRING", "sha2(CAST(id AS STRING), 512)", 150_000, BLOOM_FILTERS, id="bloom filters"),
        pytest.param(
            "DECIMAL(18, 0)", "DECIMAL(30, 0)", NUMBER, 1_200_000, BLOOM_FILTERS, id="widened", marks=pytest.mark.full
        ),
        pytest.param(
            "BIGINT", "BIGINT", f"shiftleft(id, 40) + pmod({NUMBER}, 1000000000000)", 600_000, {}, id="page bounds"
        ),
    ],
)
def test_most_keys_of_a_file_that_java_wrote_are_not_read(
    create, changes, bucket, stored, latest, key, rows, properties
):
    t = create(f"id {stored}", SMALL_GROUPS | properties, type="jdbc", on=bucket)
    t.sql(f"INSERT INTO {{t}} SELECT CAST({key} AS {stored}) FROM range(0, {rows}, 1, 1)")
    t.sql(f"ALTER TABLE {{t}} ALTER COLUMN id TYPE {latest}")
    chosen = f"VALUES (7L), ({rows // 2}L), ({rows - 1}L) AS chosen(id)"
    changes.deleteSelected(t.java, t.spark.session.sql(f"SELECT CAST({key} AS {latest}) FROM {chosen}"))
    [(path, size)] = t.files("file_path, file_size_in_bytes")
    footer = pq.read_metadata(path.removeprefix("s3://"), filesystem=bucket.filesystem)
    key_bytes = sum(footer.row_group(n).column(0).total_compressed_size for n in range(footer.num_row_groups))
    digest = f"SELECT count(*), bit_xor(xxhash64(id)) FROM {t.name}"
    before = t.spark.rows(digest)

    with RecordingRelay(bucket.endpoint) as relay:
        relayed = replace(bucket, endpoint=relay.uri)
        t.maintd.add_catalog(t.catalog, properties=t.catalog.settings["properties"] | relayed.properties)
        t.maintd("compact", t.name, "--deletes-only")

    read = sum(map(len, relay.ranges(path.rpartition("/")[2], size)))
    print(f"read {read} of {key_bytes} bytes of keys, in {footer.num_row_groups} row groups")
    assert 0 < read < key_bytes / 4
    assert deletes(t) == [(1, 3)]
    assert t.spark.rows(digest) == before
    assert before[0][0] == rows - 3
