"""A list that has lost entries stops what would make the loss final. A wrong count does not."""

import json

import pytest

from harness import avro
from paimon_cleanup.helpers import codes

VECTORS = {"deletion-vectors.enabled": "true"}
EAGER = {"expire": {"retain-last": 1, "older-than": "0s"}, "orphans": {"older-than": "0s", "force": True}}


def edit_snapshots(table, change):
    for id in table.numbered():
        snapshot = table.snapshot(id)
        change(snapshot)
        avro.replace(table.folder / f"snapshot/snapshot-{id}", json.dumps(snapshot).encode())


def without_sizes(snapshot):
    del snapshot["baseManifestListSize"], snapshot["deltaManifestListSize"]


def of_head(table, key):
    return table.folder / "manifest" / table.snapshot(table.numbered()[-1])[key]


def assert_refused(table, damaged):
    before = table.contents()
    refusals = [table.sweep(expect=1), table.compact(expect=1)]
    refusals.append(table.maintd("check", table, "--drop-missing", expect=1))
    if len(table.numbered()) > 1:
        refusals.append(table.retain(1, expect=1))
    table.maintd.config["rules"] = [{"tables": "*", "jobs": ["compact", "expire", "orphans"], "options": EAGER}]
    refusals.append(table.maintd("run", expect=1))
    for refusal in refusals:
        assert damaged.name in str(refusal)
    found = table.maintd("check", table, expect=7)["damage"]
    assert {damage["path"] for damage in found if damage["code"] == "incomplete_file"} == {str(damaged)}
    assert table.contents() == before


@pytest.mark.parametrize("history", ["whole", "expired", "continued"])
def test_a_base_list_that_ends_after_its_header_is_refused(table, history):
    table.define()
    table.append(*range(5))
    if history == "expired":
        table.expire()
    edit_snapshots(table, without_sizes)
    damaged = of_head(table, "baseManifestList")
    whole = avro.cut(damaged, 0)
    if history == "continued":
        table.append(5)

    assert_refused(table, damaged)

    avro.replace(damaged, whole)
    if history == "continued":
        table.call("rollback", "version => '5'")
    table.retain(1)
    assert table.ids() == list(range(5))


@pytest.mark.parametrize("history", ["first delete", "second delete", "expired", "continued"])
def test_an_index_manifest_that_ends_after_its_header_is_refused(table, history):
    table.define(VECTORS)
    table.insert("(1, 1, 0), (2, 2, 0)", "(3, 3, 0), (4, 4, 0)")
    table.spark.sql(f"DELETE FROM {table} WHERE id = 1")
    if history == "second delete":
        table.spark.sql(f"DELETE FROM {table} WHERE id = 3")
    table.insert("(5, 5, 0)")
    if history == "expired":
        table.expire()
    damaged, visible = of_head(table, "indexManifest"), table.ids()
    whole = avro.cut(damaged, 0)
    if history == "continued":
        table.insert("(6, 6, 0), (7, 7, 0), (8, 8, 0), (9, 9, 0), (10, 10, 0)")
        for id in (3, 6, 7, 8):
            table.spark.sql(f"DELETE FROM {table} WHERE id = {id}")

    assert_refused(table, damaged)

    avro.replace(damaged, whole)
    if history == "continued":
        table.call("rollback", "version => '4'")
    table.compact()
    assert table.ids() == visible


def test_vectors_that_went_for_a_reason_are_no_damage(table, maintd):
    table.define(VECTORS)
    table.insert("(1, 1, 0), (2, 2, 0)", "(3, 3, 0), (4, 4, 0)")
    for id in (1, 3):
        table.spark.sql(f"DELETE FROM {table} WHERE id = {id}")
    table.call("create_tag", "tag => 'before', snapshot => 3")
    assert table.java.newCommit("operator").rollbackToAsLatest(table.java.tagManager().getOrThrow("before"))
    assert table.ids() == [2, 3, 4]
    assert maintd("check", table)["damage"] == []

    table.spark.sql(f"INSERT OVERWRITE {table} VALUES (7, 7, 0)")
    assert avro.cuts(of_head(table, "indexManifest").read_bytes()) == []  # Java leaves an empty one.
    table.insert("(8, 8, 0)")
    assert maintd("check", table)["damage"] == []
    table.retain(1)
    table.sweep()
    assert table.compact()["files_removed"] == 2
    assert table.ids() == [7, 8]


@pytest.mark.parametrize("key", ["baseManifestList", "indexManifest"])
def test_a_loss_can_be_accepted(table, maintd, key):
    table.define(VECTORS)
    table.insert("(1, 1, 0), (2, 2, 0)")
    table.spark.sql(f"DELETE FROM {table} WHERE id = 1")
    table.insert("(3, 3, 0)")
    edit_snapshots(table, without_sizes)
    avro.cut(of_head(table, key), 0)
    visible = table.ids()

    assert len(maintd("check", table, "--drop-missing", "--accept-loss")["snapshot_ids"]) == 1

    table.append(9)
    table.compact()
    table.retain(1)
    table.sweep()
    assert maintd("check", table)["damage"] == []
    assert table.ids() == [*visible, 9]


def test_a_row_count_that_a_writer_overstated_is_no_damage(table, maintd):
    table.define()
    table.append(1, 2, 3)
    edit_snapshots(table, without_sizes)
    edit_snapshots(table, lambda snapshot: snapshot.update(totalRecordCount=3 * snapshot["totalRecordCount"]))

    assert codes(maintd("check", table, expect=7)["damage"]) == ["wrong_totals"]
    table.sweep()
    assert table.retain(1)["snapshots_expired"] == 2
    table.sweep()
    assert table.compact()["files_removed"] == 3
    assert table.ids() == [1, 2, 3]


def test_a_writer_that_builds_on_a_cut_list_does_not_make_orphans_of_the_lost_files(table):
    table.define()
    table.append(*range(5))
    table.expire()
    edit_snapshots(table, without_sizes)
    avro.cut(of_head(table, "baseManifestList"), 0)
    table.append(5)
    before = table.contents()

    assert "is incomplete" in table.sweep(expect=1)["error"]["message"]
    assert table.contents() == before
