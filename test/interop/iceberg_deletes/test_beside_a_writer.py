"""Deletes that land between the plan and the commit: staged by --snapshot, or from a live writer."""

import json
import time

import pytest
from py4j.protocol import Py4JJavaError

from iceberg.helpers import Table
from iceberg_deletes.helpers import compact, deletes, ids, merge_on_read, rows_with_lineage, summary
from iceberg_rest.server import rest_server


@pytest.mark.parametrize(("version", "granularity"), [(2, "file"), (2, "partition"), (3, "file")])
def test_a_position_delete_that_lands_on_an_input_is_carried_over(create, changes, version, granularity):
    t = create("id INT", merge_on_read(version, granularity))
    t.insert("(0), (1), (2)", "(3), (4)")
    t.sql("DELETE FROM {t} WHERE id = 0")
    planned = t.snapshot
    t.sql("DELETE FROM {t} WHERE id IN (2, 4)")
    before = rows_with_lineage(t)

    assert compact(t, "--snapshot", planned)["rows_written"] == 4

    assert rows_with_lineage(t) == before
    assert t.python_rows() == t.rows() == [(1,), (3,)]
    [(output,)] = t.files()
    own = [row[1:] for row in deletes(t, "referenced_data_file, file_format, record_count") if row[0] == output]
    assert own == [("PUFFIN" if version == 3 else "PARQUET", 2)]
    assert len(deletes(t)) == 1 + (granularity == "partition")
    assert summary(t)["added-position-deletes"] == "2"
    changes.audit(t.java)

    t.sql("DELETE FROM {t} WHERE id = 1")
    compact(t, delete_file_threshold=1)
    assert (ids(t), deletes(t)) == ([3], [])


@pytest.mark.parametrize("version", [2, 3])
def test_deletes_are_applied_and_carried_over_on_s3(create, bucket, version):
    t = create("id INT", merge_on_read(version), type="jdbc", on=bucket)
    t.insert("(0), (1), (2)", "(3)")
    t.sql("DELETE FROM {t} WHERE id = 0")
    planned = t.snapshot
    t.sql("DELETE FROM {t} WHERE id = 2")

    assert compact(t, "--snapshot", planned)["rows_written"] == 3
    assert t.python_rows() == t.rows() == [(1,), (3,)]


@pytest.mark.parametrize("version", [2, 3])
def test_the_writer_is_refused_a_delete_from_a_file_that_was_replaced(create, changes, version):
    t = create("id INT", {"format-version": version})
    t.insert("(1), (2)", "(3)")
    delete = changes.prepareDelete(t.java)

    compact(t)

    with pytest.raises(Py4JJavaError, match="missing data files"):
        delete.commit()
    changes.prepareDelete(t.java).commit()
    assert len(ids(t)) == 2


def test_position_deletes_that_java_rewrote_meanwhile_are_dropped_too(create):
    t = create("id INT", merge_on_read(2))
    t.insert("(1), (2), (3)", "(4)")
    t.sql("DELETE FROM {t} WHERE id = 1")
    planned = t.snapshot
    t.call("rewrite_position_delete_files", ", options => map('rewrite-all', 'true')")
    assert t.snapshot != planned

    compact(t, "--snapshot", planned)

    assert (ids(t), deletes(t)) == ([2, 3, 4], [])


def test_a_delete_stays_for_an_old_file_that_was_added_meanwhile(create, api):
    t = create("id INT")
    t.insert("(1), (2)", "(12)")
    older = t.snapshot
    t.insert("(21), (22)", "(23)")
    for id in (2, 22):
        api.deleteWhereId(t.java, id, 0, [])
    planned = t.snapshot
    compact(t, "--snapshot", older)

    compact(t, "--snapshot", planned, "--where", "id > 20")

    assert (ids(t), deletes(t)) == ([1, 12, 21, 23], [(2, 1)])


def test_a_conflict_costs_only_its_own_group_with_partial_progress(create, api):
    t = create("id INT, p STRING PARTITIONED BY p")
    t.insert("(1, 'a'), (2, 'a'), (8, 'b')", "(3, 'a'), (9, 'b')")
    planned = t.snapshot
    api.deleteWhereId(t.java, 2, 0, ["a"])
    flags = ["--snapshot", planned, "-o", "use-starting-sequence-number=false"]
    assert "equality deletes" in t.refusal(*flags, expect=3)

    result = compact(t, *flags, "-o", "partial-progress.enabled=true", "-o", "partial-progress.max-commits=1", expect=5)

    assert (result["failed_groups"], result["files_removed"]) == (1, 2)
    assert ids(t) == [1, 3, 8, 9]
    ours = f"SELECT sequence_number FROM {t.name}.entries WHERE data_file.file_path LIKE '%/maintd-%.parquet'"
    assert t.spark.value(ours + " AND status = 1") == t.java.currentSnapshot().sequenceNumber()


def test_rows_do_not_move_under_an_equality_delete_that_never_applied_to_them(create, api):
    t = create("id INT, p STRING, q STRING PARTITIONED BY q")
    t.insert("(1, 'a', 'x')", "(2, 'a', 'x')")
    planned = t.snapshot
    t.sql("ALTER TABLE {t} REPLACE PARTITION FIELD q WITH p")
    api.deleteWhereId(t.java, 2, t.java.spec().specId(), ["a"])

    assert "equality deletes" in t.refusal("--snapshot", planned, expect=3)
    assert compact(t)["rows_written"] == 2


@pytest.fixture(scope="module")
def rest(tmp_path_factory):
    with rest_server(tmp_path_factory.mktemp("rest")) as server:
        yield server


@pytest.mark.full
@pytest.mark.parametrize("version", [2, 3])
def test_twenty_compactions_in_a_row_commit_beside_a_streaming_writer(spark, maintd, changes, rest, version):
    patient = {"commit.retry.num-retries": 20, "commit.retry.min-wait-ms": 10, "format-version": version}
    t = Table(spark, maintd, rest.catalog(spark), "id INT, version INT, p INT PARTITIONED BY p", patient)
    changes.start(t.java, 20)
    started = time.monotonic()
    try:
        for _ in range(20):
            # Planning a little in the past ensures late deletes, however fast the machine.
            wait_for_commits(changes, 3)
            planned = t.snapshot
            wait_for_commits(changes, 2)
            assert len(compact(t, "--snapshot", planned, delete_file_threshold=1)["snapshot_ids"]) == 1
    finally:
        model = json.loads(changes.stop())

    print(f"{changes.commits() / (time.monotonic() - started):.1f} commits a second, {changes.refusals()} refused")
    assert spark.rows(f"SELECT id, version FROM {t.name}") == [tuple(row) for row in model]
    carrying = "operation = 'replace' AND summary['added-position-deletes'] > 0"
    assert spark.value(f"SELECT count(*) FROM {t.name}.snapshots WHERE {carrying}") > 0
    changes.audit(t.java)


def wait_for_commits(changes, count):
    goal = changes.commits() + count
    while changes.commits() < goal:
        time.sleep(0.02)
