"""Every type, as a column and as a partition key, and the options that shape new files."""

from pathlib import Path

import pyarrow.parquet as pq
import pytest

STATISTICS = "null_value_counts, min_value_stats, max_value_stats"


def layout(file: Path) -> list[tuple]:
    """The physical type, logical type and levels of each leaf, and the field ids."""
    schema = pq.ParquetFile(file).schema
    leaves = [(c.path, c.physical_type, c.length, c.converted_type, c.max_definition_level) for c in schema]
    return [*sorted(leaves), *((field.name, field.metadata) for field in schema.to_arrow_schema())]


@pytest.mark.parametrize(
    ("partitioned", "options"),
    [(False, {}), (True, {}), (True, {"partition.legacy-name": "false", "partition.default-name": "no/ne"})],
    ids=["columns", "legacy partition names", "cast partition names"],
)
def test_every_type_survives(table, partitioned, options):
    java, warehouse = table.spark.load(Path(__file__).with_name("EveryType.java")), table.catalog.warehouse
    java.create(warehouse, partitioned, options)
    java.append(warehouse)
    java.append(warehouse)
    before, old_files = java.read(warehouse), set(table.folder.rglob("*.parquet"))

    result = table.compact()

    assert (result["files_removed"], result["rows_written"]) == (len(old_files), 10)
    new_files = set(table.folder.rglob("*.parquet")) - old_files
    assert {file.parent for file in new_files} == {file.parent for file in old_files}
    assert layout(min(new_files)) == layout(min(old_files))
    assert java.read(warehouse).splitlines() == before.splitlines()


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"metadata.stats-mode": "none", "fields.s.stats-mode": "truncate(2)", "fields.d.stats-mode": "counts"},
        {"metadata.stats-mode": "full", "metadata.stats-keep-first-n-columns": 2, "metadata.stats-dense-store": False},
    ],
    ids=["default", "by field", "first columns"],
)
def test_statistics_equal_those_that_java_writes_for_the_same_rows(table, options):
    table.create("id INT, s STRING, d DOUBLE, n DECIMAL(30, 2), ts TIMESTAMP, a ARRAY<INT>, void INT", options=options)
    first = "(1, 'é😀 is longer than sixteen', -1.5, -5, TIMESTAMP '1969-01-01 00:00:00.000001', array(1), NULL)"
    second = "(2, 'aa is longer than sixteen', NULL, 1e20, TIMESTAMP '2026-01-01', NULL, NULL)"
    table.insert(first, second)
    table.compact()
    table.insert(f"{first}, {second}")

    ours, javas = table.files(STATISTICS)

    assert ours == javas


def test_new_files_follow_the_tables_codec_and_names(table):
    options = {
        "file.compression": "gzip",
        "file.suffix.include.compression": "true",
        "data-file.prefix": "part-",
        "data-file.path-directory": "data/v1",
        "manifest.compression": "snappy",
        "manifest.delete-file-drop-stats": "true",
        "file-index.bloom-filter.columns": "id",
    }
    table.create("id INT, p INT", "p", options)
    table.insert("(1, 0)", "(2, 0)")

    table.compact()

    assert table.rows("WHERE id = 2") == [(2, 0)]
    table.expire()
    file, index = sorted((table.folder / "data/v1/p=0/bucket-0").iterdir())
    assert index.name == f"{file.name}.index"
    assert file.name.startswith("part-") and file.name.endswith(".gz.parquet")
    assert pq.ParquetFile(file).metadata.row_group(0).column(0).compression == "GZIP"
    assert table.rows() == [(1, 0), (2, 0)]


@pytest.mark.parametrize("strategy", ["round-robin", pytest.param("entropy-inject", marks=pytest.mark.full)])
def test_external_files_are_read_and_written(table, tmp_path, strategy):
    root = tmp_path / "external"
    table.create("id INT, p STRING", "p")
    table.insert("(1, 'a:b')")
    table.alter(
        f"""SET TBLPROPERTIES ('data-file.external-paths' = 'file://{root}',
        'data-file.external-paths.strategy' = '{strategy}')"""
    )
    table.insert("(2, 'a:b')")

    assert table.compact()["files_removed"] == 2

    table.expire()
    assert table.rows() == [(1, "a:b"), (2, "a:b")]
    assert len(list((root / "p=a%3Ab" / "bucket-0").rglob("*.parquet"))) == 1
    assert not list(table.folder.rglob("*.parquet"))
