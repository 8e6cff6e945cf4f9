"""A manifest list that has lost manifests stops what would make the loss final. A wrong count does not."""

import json

import pytest

from harness import avro
from iceberg.helpers import contents
from iceberg_cleanup.helpers import local, paths


def head_list(t):
    return local(t.java.currentSnapshot().manifestListLocation())


def assert_refused(t, damaged):
    t.age()
    before = contents(t.folder)
    for job in ("expire --retain-last 1 --older-than 0s", "orphans", "compact", "check --drop-missing"):
        name, *flags = job.split()
        if name != "expire" or len(t.history()) > 1:
            assert damaged.name in t.maintd(name, t.name, *flags, expect=1)["error"]["message"], job
    found = t.maintd("check", t.name, expect=7)["damage"]
    assert [local(damage["path"]) for damage in found if damage["code"] == "incomplete_file"] == [damaged]
    assert contents(t.folder) == before


@pytest.mark.parametrize("history", ["whole", "expired", "continued"])
def test_a_head_that_disagrees_with_its_totals_is_refused(create, maintd, history):
    t = create()
    t.append(*range(6))
    if history == "expired":
        t.expire()
    damaged = head_list(t)
    whole = avro.cut(damaged, 2)
    if history == "continued":
        t.append(6)

    assert_refused(t, damaged)
    options = {"expire": {"retain-last": 1, "older-than": "0s"}}
    maintd.config["rules"] = [{"tables": "*", "jobs": ["compact", "expire", "orphans"], "options": options}]
    before = contents(t.folder)
    assert damaged.name in str(maintd("run", expect=1))
    assert contents(t.folder) == before

    avro.replace(damaged, whole)
    if history == "continued":
        t.call("rollback_to_snapshot", f", snapshot_id => {t.java.currentSnapshot().parentId()}")
    t.expire_to_one()
    assert t.ids() == list(range(6))


def test_deletes_that_a_list_has_lost_are_not_compacted_away(create):
    t = create({"write.delete.mode": "merge-on-read"})
    t.insert("(1), (2)", "(3)")
    t.sql("DELETE FROM {t} WHERE id = 1")
    damaged = head_list(t)
    avro.cut(damaged, 2)
    assert t.ids() == [1, 2, 3]

    assert_refused(t, damaged)


def test_a_loss_can_be_accepted(create, maintd):
    t = create()
    t.append(*range(6))
    avro.cut(head_list(t), 2)

    accepted = maintd("check", t.name, "--drop-missing", "--accept-loss")
    assert (len(accepted["snapshot_ids"]), accepted["rows_dropped"]) == (1, None)

    t.append(6)
    t.expire_to_one()
    assert maintd("check", t.name)["damage"] == []
    assert t.ids() == [4, 5, 6]
    t.check_totals()


@pytest.mark.parametrize("where", ["list", "summary"])
def test_an_overstated_count_in_a_whole_file_is_no_damage(create, maintd, where):
    t = create()
    t.append(1, 2, 3)
    if where == "list":
        avro.edit(head_list(t), lambda manifest: manifest.update(existing_files_count=4))
    else:
        file = local(t.metadata_file)
        metadata = json.loads(file.read_text())
        overstated = {"total-data-files": "9", "total-records": "9", "total-files-size": "99999"}
        metadata["snapshots"][-1]["summary"] |= overstated
        avro.replace(file, json.dumps(metadata).encode())
    stray = t.stray()

    assert paths(t.orphans()) == {stray}
    assert t.merge()["files_removed"] == 3
    assert t.expire_to_one()["snapshots_expired"] == 3
    failed = t.upkeep.prepare(t.java, 9, "of-a-failed-commit.avro")
    assert local(failed.path()) in paths(t.orphans())
    t.append(4)
    assert t.merge()["files_removed"] == 2
    assert t.ids() == [1, 2, 3, 4]


def test_a_writer_that_builds_on_a_cut_list_does_not_make_orphans_of_the_lost_files(create):
    t = create()
    t.append(*range(6))
    t.expire()
    avro.cut(head_list(t), 2)
    t.append(6)
    t.expire()
    before = t.stored()

    assert "is incomplete" in t.orphans(expect=1)["error"]["message"]
    assert t.stored() == before
