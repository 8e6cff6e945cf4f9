"""Java reads what restore brings back, and writes on top."""

import datetime

import pytest

from iceberg.helpers import contents

full = pytest.mark.full


@pytest.mark.parametrize(
    ("type", "version"), [("hadoop", 3), pytest.param("jdbc", 2, marks=full), pytest.param("rest", 1, marks=full)]
)
def test_java_travels_back_to_a_restored_snapshot_and_writes_on_top(create, type, version):
    t = create({"format-version": version}, type=type)
    t.append(1, 2)
    second, time = t.snapshot, t.java.currentSnapshot().timestampMillis()
    t.merge()
    before = t.history()
    run = t.expire_to_one()
    t.append(3)

    assert t.restore(run)["snapshots_restored"] == 2
    assert before.items() < t.history().items()
    if type != "rest":  # Only the catalog writes the snapshot log.
        assert t.spark.jvm.org.apache.iceberg.util.SnapshotUtil.snapshotIdAsOfTime(t.java, time) == second
    t.java.manageSnapshots().rollbackTo(second).commit()
    t.append(4)
    t.expire()
    assert t.ids() == [1, 2, 4]


@full
def test_an_older_run_comes_back_with_the_files_that_a_later_one_took(create):
    t = create()
    t.append(1, 2)
    before, first = t.history(), t.expire_to_one()
    t.merge()
    t.expire_to_one()
    t.restore(first)
    assert before.items() < t.history().items()


@full
def test_a_snapshot_whose_files_java_has_deleted_stays_expired(create):
    t = create()
    t.append(1, 2)
    run = t.expire_to_one()
    t.merge()
    t.expire()
    before = t.history()
    _, result = t.maintd.run("restore", t.name, "--run", run["run_id"])
    assert (result["snapshots_restored"], t.history()) == (0, before)
    assert "stay expired" in result["why"]


@full
def test_on_rest_restore_names_a_file_that_java_registers(create, spark):
    t = create(
        {"write.metadata.previous-versions-max": 1, "write.metadata.delete-after-commit.enabled": "true"}, type="rest"
    )
    t.append(1, 2)
    t.merge()
    before, run = t.history(), t.expire_to_one()
    t.append(3, 4)

    _, result = t.maintd.run("restore", t.name, "--run", run["run_id"])
    assert result["snapshots_restored"] == 0
    assert "REST catalog" in result["why"]
    assert t.orphans()["files"] == []
    t.sql("DROP TABLE {t}")
    t.call("register_table", f", metadata_file => '{result['register']}'")
    t.append(5)
    assert before.items() < t.history().items()
    assert t.ids() == [1, 2, 3, 4, 5]
    assert t.expire_to_one()["snapshots_expired"] == 5


@full
def test_sparks_orphan_removal_leaves_the_trash_alone(create, spark):
    t = create()
    t.append(1, 2)
    t.merge()
    before, run = t.history(), t.expire_to_one()
    stray, trash = t.stray(), contents(t.folder / "_maintd-trash")
    t.age()
    yesterday = datetime.datetime.now(datetime.UTC) - datetime.timedelta(days=2)
    t.call("remove_orphan_files", f", older_than => TIMESTAMP '{yesterday:%Y-%m-%d}'")

    assert not stray.exists()
    assert contents(t.folder / "_maintd-trash") == trash
    t.restore(run)
    assert t.history() == before
