"""Commits that land between the plan and the commit, which --snapshot stages."""

import pytest
from py4j.protocol import Py4JJavaError


@pytest.fixture
def t(create):
    table = create("id INT, p STRING PARTITIONED BY p", {"write.delete.mode": "merge-on-read"})
    table.insert("(1, 'a'), (2, 'a')", "(3, 'a')", "(8, 'b'), (9, 'b')")
    return table


def ids(t):
    return [id for id, _ in t.rows()]


def test_a_later_equality_delete_and_append_do_not_conflict(t, api):
    planned = t.snapshot
    api.deleteWhereId(t.java, 2, 0, ["a"])
    t.insert("(4, 'a')")

    assert t.compact("--snapshot", planned)["files_removed"] == 2

    assert ids(t) == [1, 3, 4, 8, 9]
    assert t.spark.value(f"SELECT count(*) FROM {t.name}.delete_files") == 1
    assert t.java.currentSnapshot().summary()["total-equality-deletes"] == "1"


def test_a_later_position_delete_elsewhere_does_not_conflict(t):
    planned = t.snapshot
    t.sql("DELETE FROM {t} WHERE id = 8")

    assert t.compact("--snapshot", planned)["files_removed"] == 2
    assert ids(t) == [1, 2, 3, 9]


def test_rows_do_not_escape_an_equality_delete_by_changing_spec(t, api):
    planned = t.snapshot
    api.deleteWhereId(t.java, 2, 0, ["a"])
    t.sql("ALTER TABLE {t} DROP PARTITION FIELD p")

    assert "equality deletes" in t.refusal("--snapshot", planned, expect=3)
    assert ids(t) == [1, 3, 8, 9]


def test_rows_do_not_escape_an_equality_delete_by_losing_its_column(t, api):
    planned = t.snapshot
    api.deleteWhereId(t.java, 2, 0, ["a"])
    t.sql("ALTER TABLE {t} DROP COLUMN id")

    assert "a column that the rewritten files lack" in t.refusal("--snapshot", planned, expect=3)


def test_a_dropped_partition_stays_empty(t):
    planned = t.snapshot
    t.sql("DELETE FROM {t} WHERE p = 'a'")

    assert "removed or rewritten" in t.refusal("--snapshot", planned, expect=3)
    assert ids(t) == [8, 9]


def test_a_rollback_conflicts(t):
    planned = t.snapshot
    t.call("rollback_to_snapshot", f", snapshot_id => {t.java.currentSnapshot().parentId()}L")

    assert "rolled back" in t.refusal("--snapshot", planned, expect=3)


def test_inputs_are_found_after_their_manifests_were_rewritten(t):
    planned = t.snapshot
    t.insert("(4, 'a')")
    t.call("rewrite_manifests")

    assert t.compact("--snapshot", planned)["files_removed"] == 2
    assert ids(t) == [1, 2, 3, 4, 8, 9]
    t.check_totals()


def test_javas_own_checks_see_which_files_we_replaced(t):
    planned, paths = t.snapshot, dict(t.files("record_count * 10 + ascii(partition.p), file_path"))
    replaced, untouched = paths[10 + ord("a")], paths[20 + ord("b")]
    t.compact()

    def commit_deletes_for(path):
        t.java.newRowDelta().validateFromSnapshot(planned).validateDataFilesExist([path]).commit()

    commit_deletes_for(untouched)
    with pytest.raises(Py4JJavaError, match="missing data files"):
        commit_deletes_for(replaced)
