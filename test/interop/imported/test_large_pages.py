"""Pages that Spark writes for many wide decimals, and a page past maintd's limit."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from imported.tables import Imported

VERSION_2 = {"iceberg": {"write.parquet.page-version": "v2"}, "paimon": {"parquet.writer.version": "v2"}}


@pytest.mark.parametrize("format", [pytest.param("iceberg", marks=pytest.mark.full), "paimon"])
def test_wide_decimals_in_version_2_pages(spark, maintd, format):
    table = Imported(spark, maintd, format, "id BIGINT, price DECIMAL(38, 10)", VERSION_2[format])
    price = "IF(id % 1000 = 0, NULL, CAST(xxhash64(id) AS DECIMAL(28, 0)) / 7)"
    for first in (0, 150_000):
        spark.sql(f"INSERT INTO {table.name} SELECT id, {price} FROM range({first}, {first + 150_000}, 1, 1)")
    for path in table.files():
        chunk = pq.read_metadata(path).row_group(0).column(1)
        assert (chunk.physical_type, "DELTA_BYTE_ARRAY" in chunk.encodings) == ("FIXED_LEN_BYTE_ARRAY", True)
    summary = "count(DISTINCT price), bit_xor(xxhash64(id, price))"
    before = table.rows(summary, vectorized=False)
    assert before[0][0] == 299_700
    maintd("check", table.name, "--deep")

    assert table.compact()["files_removed"] == 2

    assert table.rows(summary) == before
    table.assert_true_metrics(["price"])


@pytest.mark.full
def test_a_value_of_1_gib_is_refused_by_the_limit(spark, maintd):
    table = Imported(spark, maintd, "iceberg", "body BINARY")
    table.write(pa.table({"body": [b"small"]}))
    options = {"compression": "zstd", "use_dictionary": False, "write_statistics": False}
    huge = table.write(pa.table({"body": pa.array([bytes(2**30)], pa.large_binary())}), **options)

    for command in (("compact", table.name, "--full"), ("check", table.name, "--deep")):
        code, result = maintd.run(*command)
        said = str(result) + maintd.stderr
        assert "is 1 GiB" in said
        assert "is damaged" not in said
        assert code != 7
    assert huge in table.files()
