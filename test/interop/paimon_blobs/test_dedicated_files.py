"""Blob and vector columns that have files of their own."""

import json

import pytest

from daemon.helpers import AT_ONCE, Daemon
from default_rule.watch import look
from paimon.helpers import Table
from paimon_blobs.helpers import (
    BLOB,
    MEDIA,
    VECTOR,
    VECTOR_FILES,
    add_media,
    binary,
    clean_up,
    dedicated,
    media_row,
    ordinary,
    picture,
)
from paimon_vectors.tables import EVOLUTION, VECTORS, assert_settled, delete, head, merge, python_rows, tracked

full = pytest.mark.full
SHORT_ENTRIES = {"data-evolution.write-cols-optimization.enabled": "true"}
JSON_VECTORS = {"vector.file.format": "json", "file.compression": "gzip"}
ENTRY = "first_row_id, record_count, min_sequence_number, max_sequence_number, write_cols"


def compact_in_java(table: Table) -> None:
    table.call("compact", "options => 'compaction.min.file-num=2,blob-compaction.enabled=true'")


@pytest.mark.parametrize(
    "options",
    [{}, pytest.param(SHORT_ENTRIES, marks=full), pytest.param(JSON_VECTORS, marks=full)],
    ids=["plain", "short-entries", "json-vectors"],
)
def test_the_other_columns_are_merged_and_java_carries_on(table, options):
    table.create(MEDIA, options={**VECTOR_FILES, **VECTORS, "blob.target-file-size": "40 b", **options})
    add_media(table, range(4), range(4, 8), range(8, 12))
    merge(table, [5], "v = -1")
    delete(table, "id = 2")
    expected = [(5, picture(5), -1, (5.0, -0.5)) if id == 5 else media_row(id) for id in range(12) if id != 2]
    files = dedicated(table)
    assert len(files[0]) > 6  # several blob files for each range

    result = table.compact()
    clean_up(table)

    assert (result["files_removed"], result["files_added"], result["skipped"]) == (4, 1, [])
    assert ordinary(table) == [(0, 12)]
    assert dedicated(table) == files
    assert table.rows() == expected
    assert table.rows("WHERE v = 70") == table.rows("WHERE _ROW_ID = 7") == [media_row(7)]
    assert_settled(table, "--full")
    assert sum(bin["files"] for bin in table.maintd("inspect", table)["size_histogram"]) == 1
    table.maintd.start("inspect", table).wait()

    add_media(table, range(12, 14))
    compact_in_java(table)
    clean_up(table)
    assert ordinary(table) == [(0, 14)]
    assert table.rows() == [*expected, media_row(12), media_row(13)]


@full
def test_the_result_is_that_of_javas_compaction(spark, maintd):
    columns = f"{MEDIA}, pages ARRAY<BINARY> COMMENT '__BLOB_FIELD', p INT"
    ours, theirs = tables = [Table.planned(spark, maintd).create(columns, "p", VECTOR_FILES) for _ in range(2)]
    for table in tables:
        add_media(table, range(3), range(3, 6), more=", array(X'01', NULL), 0")
        add_media(table, range(6, 9), range(9, 12), more=", NULL, 1")
        merge(table, [1], "picture = X'FF'")

    ours.compact()
    theirs.call("compact", "options => 'compaction.min.file-num=2'")

    assert ordinary(ours, ENTRY) == ordinary(theirs, ENTRY) and len(ordinary(ours)) == 2
    assert tracked(ours) == tracked(theirs)
    assert ours.rows("WHERE id = 1")[0][1] == b"\xff"


@full
def test_pypaimon_reads_the_result(table):
    table.create(f"id INT, picture {BLOB}", options=EVOLUTION)
    table.insert(*(f"({id}, {binary(picture(id))})" for id in range(5)))
    assert table.compact()["files_added"] == 1
    assert python_rows(table) == [(id, picture(id)) for id in range(5)]


@full
@pytest.mark.parametrize(
    ("change", "more"),
    [
        (f"ADD COLUMN sound {BLOB}", ", X'02'"),
        (f"ADD COLUMN second {VECTOR}", ", array(1F, 2F)"),
        ("SET TBLPROPERTIES ('snapshot.num-retained.min' = '3')", ""),
    ],
    ids=["blob", "vector", "schema-id"],
)
def test_ranges_with_other_dedicated_columns_stay_apart(table, change, more):
    table.create(MEDIA, options=VECTOR_FILES)
    add_media(table, range(2), range(2, 4))
    table.alter(change)
    add_media(table, range(4, 6), range(6, 8), more=more)
    before = table.rows()

    table.compact()

    assert ordinary(table) == [(0, 4), (4, 4)]
    assert table.rows() == before
    assert_settled(table, "--full")


@full
@pytest.mark.parametrize("had_files", [False, True])
def test_vectors_from_before_their_storage_changed_are_left_alone(table, had_files):
    table.create(MEDIA, options=VECTOR_FILES if had_files else EVOLUTION)
    add_media(table, range(2), range(2, 4))
    option = "'vector.file.format'"
    table.alter(f"UNSET TBLPROPERTIES ({option})" if had_files else f"SET TBLPROPERTIES ({option} = 'parquet')")
    add_media(table, range(4, 6), range(6, 8))

    result = table.compact()

    assert [(skip["code"], len(skip["files"])) for skip in result["skipped"]] == [("column_storage", 2)]
    assert ordinary(table) == [(0, 2), (2, 2), (4, 4)]
    assert table.rows() == [media_row(id) for id in range(8)]


@full
def test_commits_between_plan_and_commit(table):
    table.create(MEDIA, options={**VECTOR_FILES, "manifest.merge-min-count": "2"})
    add_media(table, range(2), range(2, 4))
    planned = head(table)
    merge(table, [1], "picture = X'FF'")
    assert "wrote columns" in table.compact("--snapshot", planned, expect=3)["error"]["message"]

    planned = head(table)
    add_media(table, range(4, 6), range(6, 8))  # whose merged manifests repeat the older blob files
    before = table.rows()
    table.compact("--snapshot", planned)
    assert ordinary(table) == [(0, 4), (4, 2), (6, 2)]
    assert table.rows() == before


def test_the_daemon_compacts_and_analyses_and_comes_to_rest(table, maintd):
    table.create(MEDIA, options=VECTOR_FILES)
    add_media(table, *(range(id, id + 1) for id in range(6)))
    files = dedicated(table)
    maintd.config["rules"] = [{"tables": "*", "options": AT_ONCE}]
    daemon = Daemon(maintd)

    assert look(daemon, str(table))["state"] == "healthy"

    assert [job["job"] for job in daemon.jobs()].count("compact") == 1
    assert ordinary(table) == [(0, 6)]
    assert dedicated(table) == files
    assert table.rows() == [media_row(id) for id in range(6)]
    daemon("analyze", table)
    [(rows, size, columns)] = table.spark.rows(
        f"SELECT mergedRecordCount, mergedRecordSize, colstat FROM {table.system('statistics')}"
    )
    assert (rows, size) == (6, sum(size for (size,) in table.files("file_size_in_bytes")))
    assert {name: figures["distinctCount"] for name, figures in json.loads(columns).items()} == {"id": 6, "v": 6}


@full
def test_a_lost_blob_file_is_reported_and_not_dropped(table):
    table.create(MEDIA, options=VECTOR_FILES)
    add_media(table, range(2), range(2, 4))
    table.compact()
    lost = next(table.folder.rglob("data-*.blob"))
    lost.unlink()
    before = table.contents()

    code, result = table.maintd.run("check", table)
    assert code != 0 and lost.name in json.dumps(result)
    code, result = table.maintd.run("check", table, "--drop-missing")
    assert code != 0 and "holds columns of the rows" in json.dumps(result)
    assert table.contents() == before
