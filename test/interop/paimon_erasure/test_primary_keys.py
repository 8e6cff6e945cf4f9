"""The erasure deadline in primary-key tables that Java wrote."""

import time

import pytest

from default_rule.watch import epoch, look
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
from paimon_keys.cases import CASES, MORE_CASES
from paimon_keys.helpers import assert_same
from paimon_vectors.tables import VECTORS, head

full = pytest.mark.full
MODES = [
    pytest.param({}, id="plain"),
    pytest.param(VECTORS, id="vectors"),
    pytest.param({"changelog-producer": "lookup"}, id="lookup", marks=full),
    pytest.param({"changelog-producer": "full-compaction"}, id="full-compaction", marks=full),
    pytest.param({"bucket": "-1"}, id="dynamic", marks=full),
]


def create(keyed, options: dict) -> None:
    """Gives each of three partitions one file at the top level."""
    keyed.create(COLUMNS, "p", {"primary-key": "id,p", **options})
    for p, name in enumerate("abc"):
        fill(keyed, name, 100 * p, p)
    keyed.compact("--full")
    assert oldest_delete(keyed) is None


@pytest.mark.parametrize("options", MODES)
def test_the_daemon_erases_a_deleted_row_and_an_old_version(keyed, options):
    create(keyed, options)
    files = live_files(keyed)
    deleted = commit(keyed, "DELETE FROM {t} WHERE id = 0")
    updated = commit(keyed, "INSERT INTO {t} VALUES (100, 'new', 1), (999, 'new', 2)")
    assert oldest_delete(keyed) == about(deleted)

    deadline = int(time.time() - deleted) + 3
    daemon = serve(keyed, f"{deadline}s")
    wait_for(daemon, is_erased, "the erasure")

    assert secrets(keyed) == {"c"}
    assert keyed.rows("WHERE s != 'plain'") == [(100, "new", 1), (200, "secret-c", 2), (999, "new", 2)]
    assert len(keyed.rows()) == 300
    if options.get("changelog-producer") != "full-compaction":  # whose schedule merges every bucket at once
        assert len(files & live_files(keyed)) == 1
        assert max(epoch(job["started"]) for job in daemon.jobs() if job["job"] == "compact") >= updated + deadline
    snapshot = head(keyed)
    look(daemon, str(keyed))
    assert head(keyed) == snapshot


@pytest.mark.parametrize("options", [{}, pytest.param(VECTORS, marks=full)], ids=["plain", "vectors"])
def test_a_delete_keeps_its_date_through_javas_merges_and_younger_ones_are_left(keyed, maintd, options):
    keyed.create(COLUMNS, "p", {"primary-key": "id,p", "num-sorted-run.compaction-trigger": "2", **options})
    keyed.alter("SET TBLPROPERTIES ('num-levels' = '6', 'write-only' = 'false')")
    for p, name in enumerate("ab"):  # so large that Java leaves them out of its merges
        rows = f"SELECT int(id), IF(id = 0, 'secret-{name}', uuid()), {p} FROM range(0, 5000, 1, 1)"
        keyed.spark.sql(f"INSERT INTO {keyed} {rows}")
    keyed.call("compact")
    old = commit(keyed, "DELETE FROM {t} WHERE id = 0 AND p = 0")
    time.sleep(4)  # The deadline must fall between the two, however long the command takes to start.
    young = commit(keyed, "DELETE FROM {t} WHERE id = 0 AND p = 1")
    keyed.insert("(1, 'new', 0)", "(2, 'new', 0)")
    assert keyed.snapshot(head(keyed))["commitKind"] == "COMPACT"
    assert (secrets(keyed), oldest_delete(keyed)) == ({"a", "b"}, about(old))
    keyed.expire()
    rows = keyed.rows()

    maintd("compact", keyed, "--erase-within", deadline_for(old), "--partitions", "p=0;p=1")

    assert (secrets(keyed), oldest_delete(keyed), keyed.rows()) == ({"b"}, about(young), rows)


@full
@pytest.mark.parametrize("name", CASES | MORE_CASES)
def test_one_erasure_leaves_each_key_one_record_under_every_merge_engine(keyed, maintd, name):
    case = (CASES | MORE_CASES)[name]
    keyed.create(f"id INT, {case.columns}", options=case.options)
    keyed.write(1, 1, 200, range(100), "+I")
    keyed.write(2, 2, 40, range(120), case.kinds)
    rows = keyed.read()
    assert oldest_delete(keyed) == about(keyed.snapshot(2)["timeMillis"] / 1000)

    maintd("compact", keyed, "--erase-within", "0s")

    assert_same(keyed.read(), rows, case.rounded_columns())
    assert sum(count for (count,) in keyed.files("record_count")) == len(rows)
    assert oldest_delete(keyed) is None
    assert maintd("compact", keyed, "--erase-within", "0s")["snapshot_ids"] == []


@full
def test_the_daemon_erases_an_expired_record_from_an_idle_table(keyed):
    keyed.create(
        "id INT, s STRING, t BIGINT", options={"record-level.expire-time": "1 h", "record-level.time-field": "t"}
    )
    now = int(time.time())
    keyed.insert(f"(1, 'secret-a', {now - 7200}), (2, 'secret-b', {now})")
    assert oldest_delete(keyed) == now - 3600

    wait_for(serve(keyed, "30m"), is_erased, "the erasure")

    assert (secrets(keyed), keyed.rows()) == ({"b"}, [(2, "secret-b", now)])


@full
def test_the_daemon_looks_again_when_a_record_of_an_idle_table_expires(keyed):
    keyed.create(
        "id INT, s STRING, t BIGINT", options={"record-level.expire-time": "1 h", "record-level.time-field": "t"}
    )
    now = int(time.time())
    keyed.insert(f"(1, 'secret-a', {now - 3600 + 15}), (2, 'secret-b', {now})")
    daemon = serve(keyed, "1s")
    wait_for(daemon, is_erased, "the first look")
    assert secrets(keyed) == {"a", "b"}
    written = head(keyed)

    daemon.until(lambda: head(keyed) > written, "the erasure")

    assert secrets(keyed) == {"b"}


@full
def test_a_postponed_write_is_dated_although_maintd_cannot_merge_it(keyed):
    keyed.create(COLUMNS, options={"bucket": "-2", "postpone.batch-write-fixed-bucket": "false"})
    fill(keyed, "a", 0)
    keyed.call("compact")
    assert oldest_delete(keyed) is None

    written = commit(keyed, "INSERT INTO {t} VALUES (0, 'new', 0)")

    assert oldest_delete(keyed) == about(written)
    keyed.call("compact")
    assert (secrets(keyed), oldest_delete(keyed)) == ({"a"}, about(written))
