"""The erasure deadline in append tables that Java wrote."""

import time

import pytest

from default_rule.watch import epoch, look
from paimon_blobs.helpers import MEDIA, add_media
from paimon_erasure.helpers import (
    COLUMNS,
    about,
    commit,
    deadline_for,
    fill,
    is_erased,
    live_files,
    oldest_delete,
    secrets,
    serve,
    wait_for,
)
from paimon_vectors.tables import BUCKETED, EVOLUTION, TRACKING, VECTORS, head, merge, tracked

full = pytest.mark.full


@pytest.mark.parametrize(
    "options",
    [{}, pytest.param(BUCKETED, marks=full), pytest.param(TRACKING, marks=full)],
    ids=["plain", "bucketed", "tracked"],
)
def test_the_daemon_rewrites_each_file_at_its_own_deadline(table, options):
    table.create(COLUMNS, options=VECTORS | options)
    for i, name in enumerate("abc"):
        fill(table, name, 100 * i)
    first = commit(table, "DELETE FROM {t} WHERE id = 0")
    time.sleep(2)
    second = commit(table, "DELETE FROM {t} WHERE id IN (1, 100)")  # It rewrites the vector of the first.
    rows, files = table.rows(), live_files(table)
    assert oldest_delete(table) == about(first)
    table.expire()

    deadline = int(time.time() - first) + 3
    daemon = serve(table, f"{deadline}s")
    wait_for(daemon, is_erased, "the erasure")

    started = sorted(epoch(job["started"]) for job in daemon.jobs() if job["job"] == "compact")
    assert started[0] >= first + deadline
    assert started[-1] >= second + deadline
    assert (secrets(table), table.rows()) == ({"c"}, rows)
    assert len(files & live_files(table)) == 1
    snapshot = head(table)
    look(daemon, str(table))
    assert head(table) == snapshot


@full
def test_a_rollback_brings_back_the_date_of_an_erased_delete(table, maintd):
    table.create(COLUMNS, options=VECTORS)
    fill(table, "a", 0)
    deleted = commit(table, "DELETE FROM {t} WHERE id = 0")
    java = table.spark.paimon_table(str(table))
    java.createTag("before", head(table))
    maintd("compact", table, "--erase-within", "0s")
    assert (secrets(table), oldest_delete(table)) == (set(), None)

    assert java.newCommit("restorer").rollbackToAsLatest(java.tagManager().getOrThrow("before"))

    assert (secrets(table), oldest_delete(table)) == ({"a"}, about(deleted))
    maintd("compact", table, "--erase-within", deadline_for(deleted))
    assert (secrets(table), oldest_delete(table), len(table.rows())) == (set(), None, 99)


@full
def test_under_data_evolution_old_values_go_and_deleted_rows_block_the_table(table):
    # Each file is larger than the target, so that only the deadline merges a range.
    table.create(COLUMNS, options=EVOLUTION | VECTORS | {"target-file-size": "1 kb"})
    for i, name in enumerate("abc"):
        fill(table, name, 100 * i)
    table.alter("ADD COLUMN later INT")
    table.insert("(300, 'plain', 0, NULL)")  # Spark cannot update a column that no snapshot has yet.
    merge(table, [200], "later = 1")
    assert oldest_delete(table) is None
    updated = table.snapshot(head(table))["timeMillis"] / 1000
    merge(table, [0], "s = 'new'")
    assert oldest_delete(table) > updated
    deleted = commit(table, "DELETE FROM {t} WHERE id = 100")
    rows = tracked(table, sequence=False)

    daemon = serve(table, "1s")
    wait_for(daemon, lambda entry: "materialize_deletion_vectors" in entry["why"], "the block")

    entry = look(daemon, str(table))
    assert (entry["state"], epoch(entry["oldest_unapplied_delete"])) == ("blocked", about(deleted))
    assert (secrets(table), tracked(table, sequence=False)) == ({"b", "c"}, rows)

    table.call("materialize_deletion_vectors")
    wait_for(daemon, is_erased, "the end of the block")
    assert secrets(table) == {"c"}


@full
def test_a_replaced_blob_is_dated_and_reported(table, maintd):
    table.create(MEDIA, options=EVOLUTION)
    add_media(table, range(3))
    assert oldest_delete(table) is None
    merge(table, [1], "picture = X'FF'")
    updated, rows = table.snapshot(head(table))["timeMillis"] / 1000, table.rows()
    assert oldest_delete(table) == about(updated)

    maintd("compact", table, "--erase-within", "0s")
    result = maintd("compact", table, "--erase-within", "0s")

    assert [skip["code"] for skip in result["skipped"]] == ["dedicated_files"]
    assert (result["snapshot_ids"], oldest_delete(table), table.rows()) == ([], about(updated), rows)
