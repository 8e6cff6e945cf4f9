"""Table options and statements that the tests of this folder share."""

from pathlib import Path

from pypaimon import CatalogFactory

from harness.rows import arrow_rows
from paimon.helpers import Table

VECTORS = {"deletion-vectors.enabled": "true"}
WIDE = {**VECTORS, "deletion-vectors.bitmap64": "true"}
BUCKETED = {"bucket": "1", "bucket-key": "id"}
TRACKING = {"row-tracking.enabled": "true"}
EVOLUTION = {**TRACKING, "data-evolution.enabled": "true"}

COLUMNS = "id INT, v INT, s STRING, p INT"


def java(table: Table):
    return table.spark.load(Path(__file__).with_name("RangeWriter.java"))


def append(table: Table, *id_ranges: range, p: int = 0) -> None:
    """Commits a file of COLUMNS for each range."""
    writer = java(table)
    for ids in id_ranges:
        writer.append(table.spark.paimon_table(str(table)), ids.start, ids.stop, p)


def delete(table: Table, where: str) -> None:
    table.spark.sql(f"DELETE FROM {table} WHERE {where}")


def merge(table: Table, ids: list[int], assignment: str) -> None:
    source = ", ".join(f"({id})" for id in ids)
    table.spark.sql(
        f"MERGE INTO {table} t USING (SELECT * FROM VALUES {source} AS x(id)) x ON t.id = x.id "
        f"WHEN MATCHED THEN UPDATE SET t.{assignment}"
    )


def tracked(table: Table, clause: str = "", sequence: bool = True) -> list[tuple]:
    return table.spark.rows(f"SELECT *, _ROW_ID{', _SEQUENCE_NUMBER' * sequence} FROM {table} {clause}")


def python_rows(table: Table) -> list[tuple]:
    """pypaimon-rust cannot read a file that stores row ids, whoever wrote it; pypaimon can."""
    builder = CatalogFactory.create({"warehouse": table.catalog.warehouse}).get_table("db.t").new_read_builder()
    return arrow_rows(builder.new_read().to_arrow(builder.new_scan().plan().splits()))


def head(table: Table) -> int:
    return int((table.folder / "snapshot" / "LATEST").read_text())


def vectors(table: Table) -> list[tuple]:
    """The number of vectors in each index file."""
    query = f"SELECT row_count FROM {table.system('table_indexes')} WHERE index_type = 'DELETION_VECTORS'"
    return [count for (count,) in table.spark.rows(query)]


def assert_settled(table: Table, *args: object) -> None:
    before = table.contents()
    assert table.compact(*args)["snapshot_ids"] == []
    assert table.contents() == before
