"""Vectors, and references to blobs, that are stored with the other columns."""

import json

import pytest

from paimon.helpers import Table
from paimon_blobs.helpers import BLOB, DESCRIPTOR, KEYED, VECTOR, VIEW, binary, clean_up, descriptor, ordinary, vector
from paimon_vectors.tables import EVOLUTION

full = pytest.mark.full
ALPHABET = b"abcdefghijklmnopqrstuvwxyz"


@pytest.mark.parametrize(
    "options",
    [
        EVOLUTION,
        pytest.param(KEYED | {"metadata.stats-dense-store": "false"}, marks=full),
        pytest.param(KEYED | {"merge-engine": "partial-update"}, marks=full),
    ],
    ids=["evolution", "deduplicate", "partial-update"],
)
def test_descriptors_and_vectors_are_carried_through(table, options):
    table.create(f"id INT, letters {DESCRIPTOR}, embedding {VECTOR}", options=options)
    # Where an orphan would be removed, if no descriptor could point to it.
    source = table.folder / "bucket-0" / "alphabet"
    source.parent.mkdir()
    source.write_bytes(ALPHABET)

    def row(id: int) -> str:
        return f"({id}, {descriptor(table, source, id, 3)}, {vector(id)})"

    table.insert(f"{row(0)}, {row(1)}", f"{row(2)}, (1, NULL, NULL)", row(3))
    before = table.rows()
    assert (2, b"cde", (2.0, -0.5)) in before

    assert table.maintd("compact", table, "--full")["files_added"] == 1
    clean_up(table)

    assert len(table.files("file_path, min_value_stats, null_value_counts")) == 1
    assert table.rows() == before
    assert table.rows("WHERE letters IS NOT NULL") == [row for row in before if row[1] is not None]
    table.maintd("analyze", table)
    [(rows, columns)] = table.spark.rows(f"SELECT mergedRecordCount, colstat FROM {table.system('statistics')}")
    assert (rows, list(json.loads(columns))) == (len(before), ["id"])

    table.insert(row(4))
    table.call("compact", "options => 'compaction.min.file-num=2'")
    assert len(table.files()) == 1
    assert table.rows() == [*before, (4, b"efg", (4.0, -0.5))]


@full
def test_vectors_in_a_plain_append_table(table):
    table.create(f"id INT, embedding {VECTOR}")
    table.insert(f"(0, {vector(0)})", "(1, NULL)", f"(2, {vector(2)})")
    assert table.compact()["files_added"] == 1
    assert table.rows() == [(0, (0.0, -0.5)), (1, None), (2, (2.0, -0.5))]


@full
def test_a_view_finds_its_blob_after_both_tables_are_compacted(table: Table):
    spark, paimon = table.spark, table.spark.jvm.org.apache.paimon
    upstream = table.catalog.table("upstream")
    properties = ", ".join(f"'{key}' = '{value}'" for key, value in EVOLUTION.items())
    spark.sql(f"CREATE TABLE {upstream} (id INT, picture {BLOB}) USING paimon TBLPROPERTIES ({properties})")
    table.create(f"id INT, picture {VIEW}", options=EVOLUTION)
    for id in range(3):
        spark.sql(f"INSERT INTO {upstream} VALUES ({id}, {binary(ALPHABET[id:])})")
        view = paimon.data.BlobViewStruct(paimon.catalog.Identifier.create("db", "upstream"), 1, id)
        table.insert(f"({id}, {binary(view.serialize())})")

    assert table.maintd("compact", upstream, "--full")["files_removed"] == 3
    table.compact()

    assert ordinary(table) == [(0, 3)]
    assert table.rows() == [(id, ALPHABET[id:]) for id in range(3)]
