"""What other readers and writers make of a commit that only compacts deletes."""

import uuid

import pytest
from py4j.protocol import Py4JJavaError

from iceberg_deletes.helpers import delete_by_key, ids, merge_on_read
from iceberg_writers.conftest import duckdb  # noqa: F401

VERSIONS = [pytest.param(2, marks=pytest.mark.full), 3]
KEPT = [0, 3, 5, 6]


@pytest.fixture
def upserted(create, changes):
    def make(version):
        t = create("id INT", merge_on_read(version, "partition"))
        t.insert("(0), (1), (2)", "(3), (4), (5), (7)")
        t.sql("DELETE FROM {t} WHERE id IN (1, 7)")
        delete_by_key(t, changes, "VALUES 2, 4")
        t.insert("(6)")
        return t

    return make


def compact_deletes(t):
    assert t.maintd("compact", t.name, "--deletes-only")["delete_files_added"] == 2


def read_between(t, start, end, suffix=""):
    reader = t.spark.session.read().option("start-snapshot-id", str(start)).option("end-snapshot-id", str(end))
    return sorted(row.getInt(0) for row in reader.table(t.name + suffix).collectAsList())


@pytest.mark.parametrize("version", VERSIONS)
def test_incremental_and_changelog_scans_see_no_change(upserted, version):
    t = upserted(version)
    before, parent = t.snapshot, t.java.currentSnapshot().parentId()

    compact_deletes(t)

    compacted = t.snapshot
    assert t.python_rows() == t.rows() == [(id,) for id in KEPT]
    assert read_between(t, before, compacted) == []
    assert read_between(t, before, compacted, ".changes") == []
    t.insert("(8)")
    assert read_between(t, parent, t.snapshot) == [6, 8]


@pytest.mark.full
@pytest.mark.parametrize("version", [2, 3])
def test_a_streaming_read_goes_on_and_sees_no_row_twice(upserted, spark, tmp_path, version):
    t, sink = upserted(version), f"sink_{uuid.uuid4().hex}"
    # From here on it would fail at a snapshot that deletes or overwrites.
    since = str(t.java.currentSnapshot().timestampMillis())
    source = spark.session.readStream().format("iceberg").option("stream-from-timestamp", since).load(t.name)
    stream = source.writeStream().format("memory").queryName(sink).option("checkpointLocation", str(tmp_path / sink))
    query = stream.start()
    try:
        query.processAllAvailable()
        compact_deletes(t)
        query.processAllAvailable()
        t.insert("(8)")
        query.processAllAvailable()
    finally:
        query.stop()

    assert spark.rows(f"SELECT id FROM {sink}") == [(6,), (8,)]


@pytest.mark.full
@pytest.mark.parametrize("version", [2, 3])
def test_duckdb_reads_the_result(upserted, duckdb, version):  # noqa: F811
    t = upserted(version)

    compact_deletes(t)

    assert duckdb(f"SELECT id FROM iceberg_scan('{t.metadata_file}')") == [(id,) for id in KEPT]


@pytest.mark.parametrize("version", VERSIONS)
def test_a_delete_that_was_prepared_earlier_brings_no_row_back(upserted, changes, version):
    t = upserted(version)
    delete = changes.prepareDelete(t.java)

    compact_deletes(t)

    if version == 3:  # Its vector lacks the row that the equality delete had removed.
        with pytest.raises(Py4JJavaError, match="concurrently added DV"):
            delete.commit()
        delete = changes.prepareDelete(t.java)
    delete.commit()
    assert ids(t) == KEPT[1:]


def test_javas_expiry_keeps_the_vectors_that_were_written_with_a_replaced_one(create, changes):
    """The Java API removes the Puffin file of each replaced vector, whatever else it holds."""
    t = create("id INT", merge_on_read(3))
    t.insert("(0), (1), (2)", "(3), (4)")
    delete_by_key(t, changes, "VALUES 0, 3")
    compact_deletes(t)
    t.sql("DELETE FROM {t} WHERE id = 1")
    t.insert("(5)")

    t.expire()

    assert ids(t) == [2, 4, 5]
