"""Every Parquet type, encoding, nullability and page version compacts to the same rows."""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from harness.rows import arrow_rows
from imported import matrix
from imported.tables import Imported

FILES = 2
# Pages as small as the inputs' let the engine copy those, and small row groups let it splice them.
KEYS = {
    "iceberg": {
        "version": "write.parquet.page-version",
        "page_rows": "write.parquet.page-row-limit",
        "page_bytes": "write.parquet.page-size-bytes",
        "row_group": "write.parquet.row-group-size-bytes",
    },
    "paimon": {
        "version": "parquet.writer.version",
        "page_rows": "parquet.page.row.count.limit",
        "page_bytes": "parquet.page.size",
        "row_group": "parquet.block.size",
    },
}


def cases():
    quick = {("iceberg", "duckdb", 2, "join"), ("paimon", "java", 2, "splice")}
    for format in KEYS:
        for writer in matrix.WRITERS:
            for version in (1, 2):
                for way in ("join", "splice"):
                    case = (format, writer, version, way)
                    yield pytest.param(*case, marks=() if case in quick else pytest.mark.full)


def pages_of(spark, path: Path) -> set[tuple[str, int, str]]:
    lines = spark.load(Path(__file__).with_name("Encodings.java")).pages(str(path)).splitlines()
    return {(name, int(version), encoding) for name, version, encoding in map(str.split, lines) if name != "id"}


def assert_written_as_meant(spark, path: Path, writer) -> None:
    footer = pq.read_metadata(path)
    for number, column in enumerate(writer.columns, start=1):
        chunk = footer.row_group(0).column(number)
        assert (chunk.path_in_schema, chunk.physical_type) == (column.leaf_path, column.physical)
        assert column.encoding in chunk.encodings, column.name
        assert (footer.schema.column(number).max_definition_level == 0) == (column.shape == "required")
    assert pages_of(spark, path) == {(column.name, writer.page_version, column.encoding) for column in writer.columns}


def differing(table: Imported, want: pa.Table, columns: list[matrix.Column], vectorized: bool = True) -> list[str]:
    """The columns in which Java shows other values than were written."""
    names = ["id", *(column.name for column in columns)]
    got, written = table.rows(", ".join(names), vectorized=vectorized), arrow_rows(want.select(names))
    by_column = zip(names, zip(*got, strict=True), zip(*written, strict=True), strict=True)
    return [name for name, shown, values in by_column if shown != values]


@pytest.mark.parametrize(("format", "writer", "version", "way"), list(cases()))
def test_every_encoding_compacts_to_the_same_rows(spark, maintd, tmp_path, format, writer, version, way):
    writer = matrix.WRITERS[writer](version)
    columns, parts = writer.columns, [matrix.rows_of(writer.columns, file) for file in range(FILES)]
    paths = [tmp_path / f"{file}.parquet" for file in range(FILES)]
    for rows, path in zip(parts, paths, strict=True):
        writer.write(spark, rows, path)
        assert_written_as_meant(spark, path, writer)
    settings = {"version": f"v{writer.page_version}", "page_rows": matrix.PAGE_ROWS, "page_bytes": 512}
    if way == "splice":
        settings["row_group"] = paths[0].stat().st_size
    declared = ", ".join(["id INT", *(column.declaration for column in columns)])
    table = Imported(spark, maintd, format, declared, {KEYS[format][key]: value for key, value in settings.items()})
    table.map_names()
    for path in paths:
        table.add(path.rename(table.new_path()))
    want = pa.concat_tables(parts)
    readable = [column for column in columns if format == "iceberg" or not column.trips_paimon]
    assert differing(table, want, readable, vectorized=False) == []

    assert table.compact()["files_removed"] == FILES

    (output,) = table.files()
    assert pq.read_metadata(output).num_row_groups == (FILES if way == "splice" else 1)
    assert differing(table, want, columns, vectorized=False) == []
    if format == "iceberg":
        assert differing(table, want, [column for column in columns if column.is_flat]) == []
    assert arrow_rows(pq.read_table(output, page_checksum_verification=True)) == arrow_rows(want)
    # maintd writes no deltas itself, so these show that pages were copied.
    kept = {encoding for _, _, encoding in pages_of(spark, output)} - {"PLAIN", *matrix.DICTIONARIES}
    assert kept <= {matrix.DELTA, matrix.PREFIXES}
    assert bool(kept) == (writer.page_version == 2)
