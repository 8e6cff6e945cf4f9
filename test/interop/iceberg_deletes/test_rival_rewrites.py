"""Spark jobs that run while maintd compacts equality deletes."""

from pathlib import Path

import pytest

from cluster.conftest import Cluster
from daemon.helpers import AT_ONCE, Daemon
from default_rule.watch import look
from iceberg_deletes.helpers import deletes, ids, merge_on_read

ROWS = 400
EQUALITY = 2
REWRITE_ALL = ", options => map('rewrite-all', 'true')"
ONE_FILE = ", options => map('rewrite-all', 'true', 'target-file-size-bytes', '1000000')"
BOTH_VERSIONS = pytest.mark.parametrize("version", [2, pytest.param(3, marks=pytest.mark.full)])


class Upserted:
    """A table with two files of ids, which knows the ids that it should have."""

    def __init__(self, create, changes, properties, **catalog):
        self.t, self.changes = create("id BIGINT, v STRING", properties, **catalog), changes
        self.expected = set()
        self.append(0, ROWS // 2)
        self.append(ROWS // 2, ROWS)

    def append(self, first, end):
        self.t.sql(f"INSERT INTO {{t}} SELECT id, md5(string(id)) FROM range({first}, {end}, 1, 1)")
        self.expected |= set(range(first, end))

    def delete_by_key(self, *keys):
        """Commits an equality delete file for each key."""
        for key in keys:
            self.changes.deleteSelected(self.t.java, self.t.spark.session.sql(f"SELECT {key}L"))
            self.expected.discard(key)

    def begin(self, statement):
        paused = self.t.spark.load(Path(__file__).with_name("PausedStatement.java"))
        paused.begin(self.t.spark.session, statement.replace("{t}", self.t.name))
        return paused

    def begin_call(self, procedure, arguments=REWRITE_ALL):
        return self.begin(f"CALL {self.t.catalog}.system.{procedure}(table => 'db.t'{arguments})")

    def compact_deletes(self):
        result = self.t.maintd("compact", self.t.name, "--deletes-only")
        assert self.equality_files() == 0
        return result

    def overlap(self):
        """Brings the rows 7 and 300 back."""
        rewrite = self.begin_call("rewrite_data_files")
        self.delete_by_key(7, 300)
        self.compact_deletes()
        assert rewrite.finish() is None
        assert self.surplus() == {7, 300}

    def equality_files(self):
        return deletes(self.t, "content").count((EQUALITY,))

    def surplus(self):
        return set(ids(self.t)) - self.expected

    def check_rows(self):
        assert ids(self.t) == sorted(self.expected)
        self.changes.audit(self.t.java)


@pytest.fixture
def upserted(create, changes):
    return lambda version, properties=None: Upserted(create, changes, {"format-version": version} | (properties or {}))


@BOTH_VERSIONS
def test_compact_repairs_a_rewrite_that_missed_deletes(upserted, maintd, version):
    u = upserted(version)
    t = u.t
    u.overlap()
    rewrite = t.snapshot

    [damage] = maintd("check", t.name, expect=7)["damage"]
    assert damage["code"] == "lost_deletes"
    assert str(rewrite) in damage["detail"]
    expiry = maintd("expire", t.name, "--older-than", "0s", "--retain-last", "1")
    assert "lost_deletes" in [skip["code"] for skip in expiry["skipped"]]
    assert "deleted rows may be back" in maintd("compact", t.name, "--dry-run")["warnings"][0]
    assert t.snapshot == rewrite

    result = maintd("compact", t.name)
    assert result["delete_files_restored"] == 2
    assert str(rewrite) in result["warnings"][0]
    assert "restored 2 equality delete files" in maintd.stderr
    assert t.java.currentSnapshot().operation() == "replace"
    u.check_rows()
    assert maintd("compact", t.name)["snapshot_ids"] == []

    # This expiry removes each file that an expired snapshot dropped, even one that is live again.
    t.expire()
    u.check_rows()
    assert maintd("check", t.name)["problems"] == 0
    t.call("rewrite_data_files", REWRITE_ALL)
    u.check_rows()


@pytest.mark.full
@pytest.mark.parametrize("version", [2, 3])
def test_the_repair_comes_before_a_rewrite_and_spares_newer_rows(upserted, maintd, version):
    u = upserted(version)
    u.overlap()
    u.append(7, 8)

    result = maintd("compact", u.t.name, "-o", "rewrite-all=true")
    assert (result["delete_files_restored"], result["files_added"]) == (2, 1)
    assert deletes(u.t) == []
    u.check_rows()


@BOTH_VERSIONS
def test_the_daemon_repairs_without_waiting_for_quiet(upserted, maintd, version):
    u = upserted(version)
    u.overlap()
    for id in range(ROWS, ROWS + 6):
        u.append(id, id + 1)
    files = u.t.files()
    maintd.config["rules"] = [{"tables": "*"}]
    [due] = [due for due in maintd("inspect", u.t.name)["due"] if due["job"] == "compact"]
    assert "would be restored" in due["plan"]
    assert maintd("run", "--dry-run")["attention"] == []
    assert u.surplus() == {7, 300}
    daemon = Daemon(maintd)

    look(daemon, u.t.name)
    u.check_rows()
    [job] = [job for job in daemon.jobs() if job["job"] == "compact"]
    assert daemon.get(f"jobs/{job['id']}")["result"]["delete_files_restored"] == 2
    assert u.t.files() == files, "the small files must wait for quiet"


@pytest.mark.full
def test_a_worker_repairs_a_table_on_s3(create, changes, maintd, bucket, temporal):
    u = Upserted(create, changes, {"format-version": 3}, type="jdbc", on=bucket)
    u.overlap()
    maintd.config["rules"] = [{"tables": "*", "jobs": ["compact-manifests"]}]
    Cluster(maintd, temporal).workers(1)

    result = Daemon(maintd)("compact", u.t.name, "-o", "delete-file-threshold=1")
    assert (result["delete_files_restored"], result["files_added"], len(result["snapshot_ids"])) == (2, 1, 2)
    u.check_rows()


@pytest.mark.full
def test_a_repair_that_comes_too_late_says_so(upserted, maintd):
    u = upserted(2)
    u.overlap()
    u.t.call("rewrite_data_files", REWRITE_ALL)

    warnings = maintd("compact", u.t.name)["warnings"]
    assert any("had already replaced 1 data file" in warning for warning in warnings)


def test_the_daemon_leaves_equality_deletes_to_a_known_rival(upserted, maintd):
    u = upserted(2)
    t = u.t
    t.call("rewrite_data_files", ONE_FILE)
    [(size,)] = t.files("file_size_in_bytes")
    t.sql(f"ALTER TABLE {t.name} SET TBLPROPERTIES ('write.target-file-size-bytes' = '{size}')")
    options = AT_ONCE | {"compact": {}}
    maintd.config["rules"] = [{"tables": "*", "options": options}]

    # A rewrite before the first equality delete does not count.
    u.delete_by_key(*range(21))
    maintd("run")
    assert u.equality_files() == 0

    t.call("rewrite_data_files", ONE_FILE)
    u.delete_by_key(*range(21, 42))
    for id in range(ROWS, ROWS + 6):
        u.append(id, id + 1)
    daemon = Daemon(maintd)
    entry = look(daemon, t.name)
    daemon.process.kill()
    assert entry["state"] == "blocked"
    assert "rival_compactor" in entry["why"]
    assert "stop that job" in entry["why"]
    assert u.equality_files() == 21
    assert len(t.files()) == 2, "the small files must be merged"
    [blocked] = maintd("inspect", t.name)["blocked"]
    assert "rival_compactor" in blocked["reason"]

    plan = maintd("plan", t.name, "--deletes-only")
    assert plan["groups"] != []
    assert "stop that job" in plan["warnings"][0]

    options["compact"]["rival-compactor-window"] = "0s"
    maintd("run")
    assert u.equality_files() == 0
    u.check_rows()


@pytest.mark.full
@pytest.mark.parametrize("version", [2, 3])
def test_java_refuses_a_rewrite_that_takes_a_new_sequence_number(upserted, version):
    u = upserted(version)
    rewrite = u.begin_call(
        "rewrite_data_files", ", options => map('rewrite-all', 'true', 'use-starting-sequence-number', 'false')"
    )
    u.delete_by_key(7)
    u.compact_deletes()
    assert "found new delete" in rewrite.finish()
    u.check_rows()


@pytest.mark.full
@pytest.mark.parametrize("version", [2, 3])
def test_a_rewrite_that_began_after_the_deletes_needs_no_repair(upserted, maintd, version):
    u = upserted(version)
    u.delete_by_key(7)
    rewrite = u.begin_call("rewrite_data_files")
    u.compact_deletes()
    assert rewrite.finish() is None
    assert maintd("check", u.t.name)["problems"] == 0
    assert maintd("compact", u.t.name)["delete_files_restored"] == 0
    u.check_rows()


@pytest.mark.full
@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize("mode", ["copy-on-write", "merge-on-read"])
@pytest.mark.parametrize("key_is_deleted", ["before", "meanwhile"])
@pytest.mark.parametrize("statement", ["DELETE FROM {t} WHERE id = 9", "UPDATE {t} SET v = 'new' WHERE id IN (7, 9)"])
def test_a_statement_either_fails_or_keeps_the_deletes(upserted, version, mode, key_is_deleted, statement):
    u = upserted(version, merge_on_read(version) if mode == "merge-on-read" else None)
    u.t.sql("DELETE FROM {t} WHERE id = 3")
    u.expected.remove(3)
    if key_is_deleted == "before":
        u.delete_by_key(7)
    paused = u.begin(statement)
    if key_is_deleted == "meanwhile":
        u.delete_by_key(7)
    u.compact_deletes()

    failure = paused.finish()
    if failure is None and statement.startswith("DELETE"):
        u.expected.remove(9)
    assert failure is None or "ValidationException" in failure or "concurrently" in failure
    u.check_rows()


@pytest.mark.full
@pytest.mark.parametrize("version", [2, 3])
def test_java_refuses_to_rewrite_position_deletes_that_were_compacted(upserted, version):
    u = upserted(2, merge_on_read(2))
    u.t.sql(
        "DELETE FROM {t} WHERE id = 3", f"ALTER TABLE {u.t.name} SET TBLPROPERTIES ('format-version' = '{version}')"
    )
    u.expected.remove(3)
    rewrite = u.begin_call("rewrite_position_delete_files")
    u.delete_by_key(7)
    u.compact_deletes()
    assert "Missing required files to delete" in rewrite.finish()
    u.check_rows()


@pytest.mark.full
@pytest.mark.parametrize("where", [None, "id < 100"])
def test_no_file_gets_a_vector_from_both_after_an_upgrade(upserted, maintd, where):
    u = upserted(2, merge_on_read(2, "partition"))
    u.t.sql("DELETE FROM {t} WHERE id IN (3, 303)", "ALTER TABLE {t} SET TBLPROPERTIES ('format-version' = '3')")
    u.expected -= {3, 303}
    rewrite = u.begin_call("rewrite_position_delete_files")
    u.delete_by_key(7)

    if where:
        result = maintd("compact", u.t.name, "--deletes-only", "--where", where)
        assert "shared_deletes" in [skip["code"] for skip in result["skipped"]]
        assert rewrite.finish() is None
    else:
        u.compact_deletes()
        assert "Missing required files to delete" in rewrite.finish()
    u.check_rows()
    u.compact_deletes()
    u.check_rows()
