"""Other readers see the same rows after each way of moving pages, with and without filters."""

from dataclasses import dataclass, field
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

COLUMNS = {
    "id": "id",
    "kind": "IF(id % 11 = 0, NULL, concat('kind ', (id * 7 + id div 1000) % 13))",
    "token": "md5(CAST(id AS STRING))",
    "long_text": "concat(repeat('x', 70), id % 3000)",
    "price": "CAST(hash(id) / 100 AS DECIMAL(20, 2))",
    "ratio": "IF(id % 5000 = 17, double('NaN'), hash(id, 1) / 7)",
    "flag": "id % 3 = 0",
    "tags": "IF(id % 7 = 0, NULL, array(sha1(CAST(id AS STRING)), NULL, 'same'))",
    "point": "named_struct('x', CAST(id % 50 AS INT), 'names', map(concat('k', id % 4), id))",
}
SELECT = ", ".join(f"{expression} AS {name}" for name, expression in COLUMNS.items())
# The same in Spark and DuckDB. Each lets page indexes, a dictionary or a bloom filter skip data.
FILTERS = [
    "id BETWEEN 2990 AND 3010",
    "id > 5990",
    "token = md5('4321')",
    "token < '001'",
    "kind = 'kind 5' AND id < 4000",
    "kind IS NULL AND id > 2000",
    "long_text = concat(repeat('x', 70), '2999')",
    "price < -21400000",
]
FILES, ROWS = 3, 3000
ZSTD_MAGIC = bytes.fromhex("28b52ffd")


@dataclass
class Way:
    """How a table is brought to take one path, and what then shows that it did."""

    name: str
    row_groups: int = 1
    copies_pages: bool = True
    settings: dict = field(default_factory=dict)
    statement: str = ""
    flags: tuple = ()


WAYS = [
    Way("join"),
    Way("splice", row_groups=FILES, settings={"row_group": 250_000}),
    Way("codec", copies_pages=False, settings={"codec": "snappy"}),
    Way("deletes", statement="DELETE FROM {t} WHERE id % 20 = 3 AND id > 2000"),
    Way("added", row_groups=FILES, settings={"row_group": 250_000}, statement="ALTER TABLE {t} ADD COLUMN added INT"),
    Way("reencode", copies_pages=False, flags=("-o", "reencode=true")),
]
KEYS = {
    "iceberg": {"row_group": "write.parquet.row-group-size-bytes", "codec": "write.parquet.compression-codec"},
    "paimon": {"row_group": "parquet.block.size", "codec": "file.compression"},
}


def properties(format: str, version: str) -> dict:
    if format == "iceberg":
        return {
            "write.delete.mode": "merge-on-read",
            "write.parquet.page-version": version,
            "write.parquet.page-row-limit": 1000,
            "write.parquet.bloom-filter-enabled.column.token": "true",
            "write.parquet.bloom-filter-enabled.column.kind": "true",
            "write.parquet.bloom-filter-max-bytes": 8192,
            # Iceberg's vectorized reader does not know every encoding of version 2.
            "read.parquet.vectorization.enabled": str(version == "v1").lower(),
        }
    return {
        "write-only": "true",
        "deletion-vectors.enabled": "true",
        "parquet.writer.version": version,
        "parquet.page.row.count.limit": 1000,
        "parquet.bloom.filter.enabled#token": "true",
        "parquet.bloom.filter.enabled#kind": "true",
    }


def listed(values: dict) -> str:
    return ", ".join(f"'{key}' = '{value}'" for key, value in values.items())


def data_files(folder: str) -> set[Path]:
    return {path for path in Path(folder).rglob("[!.]*.parquet") if "deletes" not in path.name}


def pages_of_tokens(path: Path) -> list[bytes]:
    """How each starts. Java's zstd frames state no size, and so begin unlike any that maintd makes."""
    chunk = pq.read_metadata(path).row_group(0).column(list(COLUMNS).index("token"))
    stored = path.read_bytes()[chunk.data_page_offset :][: chunk.total_compressed_size]
    return [ZSTD_MAGIC + frame[:10_000] for frame in stored.split(ZSTD_MAGIC)[1:]]


def comparable(table: pa.Table) -> str:
    return repr(table.select(list(COLUMNS)).sort_by("id").to_pydict())  # as text, NaN equals itself


def cases():
    quick = {("iceberg", "v1", "join"), ("paimon", "v1", "splice")}
    for format in KEYS:
        for version in ("v1", "v2"):
            for way in WAYS if version == "v1" else WAYS[:2]:
                marks = () if (format, version, way.name) in quick else pytest.mark.full
                yield pytest.param(format, version, way, id=f"{format}-{version}-{way.name}", marks=marks)


@pytest.mark.parametrize(("format", "version", "way"), list(cases()))
def test_every_reader_sees_the_inputs_rows(spark, maintd, format, version, way):
    catalog = spark.iceberg_catalog() if format == "iceberg" else spark.paimon_catalog()
    maintd.add_catalog(catalog)
    table, folder = catalog.table("t"), catalog.location("t")
    parts = [f"SELECT {SELECT} FROM range({n * ROWS}, {(n + 1) * ROWS}, 1, 1)" for n in range(FILES)]
    spark.sql(
        f"CREATE TABLE {table} USING {format} TBLPROPERTIES ({listed(properties(format, version))}) AS {parts[0]}"
    )
    for part in parts[1:]:
        spark.sql(f"INSERT INTO {table} {part}")
    inputs = data_files(folder)
    if way.settings:
        settings = {KEYS[format][key]: value for key, value in way.settings.items()}
        spark.sql(f"ALTER TABLE {table} SET TBLPROPERTIES ({listed(settings)})")
    if way.statement:
        spark.sql(way.statement.format(t=table))
    source = f"(SELECT {SELECT} FROM range({FILES * ROWS}))"
    deleted = way.statement.partition(" WHERE ")[2] or "false"

    result = maintd("compact", table, "--full", *way.flags)

    (output,) = data_files(folder) - inputs
    assert result["files_removed"] == FILES
    assert pq.read_metadata(output).num_row_groups == way.row_groups
    assert any(page in output.read_bytes() for path in inputs for page in pages_of_tokens(path)) == way.copies_pages

    summary = f"count(*), sum(CAST(xxhash64(to_json(struct({', '.join(COLUMNS)}))) AS DECIMAL(38)))"
    filters = list(enumerate(["true", *FILTERS]))
    got = spark.rows(" UNION ALL ".join(f"SELECT {n}, {summary} FROM {table} WHERE {where}" for n, where in filters))
    rows = f"(SELECT * FROM {source} WHERE NOT ({deleted}))"
    hashed = f"(SELECT *, CAST(xxhash64(to_json(struct(*))) AS DECIMAL(38)) AS digest FROM {rows})"
    (want,) = spark.sql(
        f"SELECT {', '.join(f'count_if({w}), sum(IF({w}, digest, 0))' for _, w in filters)} FROM {hashed}"
    )
    assert [figure for row in got for figure in row[1:]] == list(want)
    assert all(count > 0 for _, count, _ in got)

    with duckdb.connect(config={"autoinstall_known_extensions": False, "threads": 1}) as db:
        db.read_parquet([str(path) for path in inputs]).filter(f"NOT ({deleted})").to_table("before")
        for _, where in filters:
            query = f"SELECT {', '.join(COLUMNS)} FROM {{}} WHERE {where}"
            after, before = query.format(f"read_parquet('{output}')"), query.format("before")
            assert db.sql(f"({after} EXCEPT ALL {before}) UNION ALL ({before} EXCEPT ALL {after})").fetchall() == []
        excluded = f"SELECT bool_or(bloom_filter_excludes) FROM parquet_bloom_probe('{output}', 'token', 'absent')"
        assert db.sql(excluded).fetchall() == [(True,)]
        kept = pa.array(id for (id,) in db.sql("SELECT id FROM before").fetchall())

    before = pa.concat_tables(pq.ParquetFile(path).read() for path in inputs)
    after = pq.ParquetFile(output, page_checksum_verification=True).read()
    assert comparable(after) == comparable(before.filter(pc.is_in(before["id"], kept)))
