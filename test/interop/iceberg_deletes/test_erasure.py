"""The erasure deadline, on tables that Java wrote."""

import json
import re
import time
import urllib.request
from pathlib import Path

import fastavro
import pytest

from cluster.conftest import Cluster
from daemon.helpers import TOKEN, Daemon
from default_rule.watch import epoch, look
from iceberg_deletes.helpers import merge_on_read

PLAIN = {"write.parquet.compression-codec": "uncompressed"}


def fill(t, *files):
    """Gives each file 100 rows. The ids of all overlap, and the highest of each is secret-FILE."""
    for file in files:
        ids = f"SELECT IF(id = 0, 'secret-{file}', concat(id, '-{file}')) FROM range(0, 100, 1, 1)"
        t.sql(f"INSERT INTO {{t}} {ids}")


def delete_by_key(t, changes, *ids):
    changes.deleteSelected(t.java, t.spark.session.sql(f"SELECT explode(array{(*ids, 'none')})"))


def commit_time(t) -> float:
    return t.java.currentSnapshot().timestampMillis() / 1000


def secrets_in(paths) -> set[str]:
    found = set()
    for path in map(Path, paths):
        content = path.read_bytes()
        if content.startswith(b"Obj\x01"):
            with path.open("rb") as manifest:
                content = repr(list(fastavro.reader(manifest))).encode()
        found |= {secret.decode() for secret in re.findall(rb"secret-([a-z])", content)}
    return found


def live_files(t, kind="files") -> set[str]:
    return {path.removeprefix("file:") for (path,) in t.spark.rows(f"SELECT file_path FROM {t.name}.{kind}")}


def with_deadline(maintd, deadline: str) -> Daemon:
    maintd.config["rules"] = [{"tables": "*", "options": {"threshold": {"erase-within": deadline}}}]
    return Daemon(maintd)


def age_metric(daemon: Daemon) -> float:
    request = urllib.request.Request(f"{daemon.url}/metrics", headers={"Authorization": f"Bearer {TOKEN}"})
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as reply:
        return float(re.search(r"^maintd_table_unapplied_delete_age_seconds\S+ (\S+)", reply.read().decode(), re.M)[1])


def erased(daemon: Daemon) -> bool:
    tables = daemon.get("tables")["tables"]
    return any(entry["state"] == "healthy" and not entry["oldest_unapplied_delete"] for entry in tables)


@pytest.mark.parametrize("version", [2, 3])
def test_the_daemon_erases_every_kind_of_delete_from_an_idle_table(create, changes, maintd, version):
    t = create("id STRING", merge_on_read(2, "partition") | PLAIN)
    fill(t, "a", "b", "c", "d")
    t.sql("DELETE FROM {t} WHERE id IN ('secret-a', '1-b')")  # one position delete file for two data files
    first = commit_time(t)
    if version == 3:
        t.sql("ALTER TABLE {t} SET TBLPROPERTIES ('format-version' = '3')")
    t.sql("DELETE FROM {t} WHERE id = 'secret-b'")
    delete_by_key(t, changes, "secret-c")
    rows = t.rows()
    [untouched] = [path for path in live_files(t) if secrets_in([path]) == {"d"}]
    assert epoch(maintd("inspect", t.name)["oldest_unapplied_delete"]) == pytest.approx(first, abs=0.001)

    deadline = int(time.time() - first) + 3
    daemon = with_deadline(maintd, f"{deadline}s")
    daemon.until(lambda: erased(daemon), "the erasure")

    assert age_metric(daemon) == 0
    jobs = [job for job in daemon.jobs() if job["job"] == "compact"]
    assert min(epoch(job["started"]) for job in jobs) >= first + deadline
    assert (secrets_in(live_files(t)), t.rows()) == ({"d"}, rows)
    assert untouched in live_files(t)
    changes.audit(t.java)
    snapshot = t.snapshot
    look(daemon, t.name)
    assert t.snapshot == snapshot
    daemon.process.kill()

    stored = Path(t.location)
    maintd("expire", t.name, "--older-than", "0", "--retain-last", "1")
    assert secrets_in(path for path in stored.rglob("*") if path.is_file()) == {"a", "b", "c", "d"}
    maintd("empty-trash", t.name)
    assert secrets_in(path for path in stored.rglob("*") if path.is_file()) == {"d"}
    assert t.rows() == rows


@pytest.mark.parametrize("version", [pytest.param(2, marks=pytest.mark.full), 3])
def test_merged_deletes_keep_their_age_and_younger_ones_are_left(create, changes, maintd, version):
    t = create("id STRING", merge_on_read(version) | PLAIN)
    fill(t, "a", "b", "c", "d")
    t.sql("DELETE FROM {t} WHERE id = 'secret-a'")
    first = commit_time(t)
    delete_by_key(t, changes, "secret-b")
    old = commit_time(t)
    time.sleep(4)  # the deadline must fall between the commits, however long the command takes to start
    t.sql("DELETE FROM {t} WHERE id IN ('1-a', 'secret-c')")  # Spark merges the deletes of a
    delete_by_key(t, changes, "secret-d", "1-b")
    rows = t.rows()
    assert epoch(maintd("inspect", t.name)["oldest_unapplied_delete"]) == pytest.approx(first, abs=0.001)
    t.expire()

    result = maintd("compact", t.name, "--erase-within", f"{int(1000 * (time.time() - old))}ms")

    assert (result["files_removed"], len(result["snapshot_ids"]), result["warnings"]) == (2, 2, [])
    assert (secrets_in(live_files(t)), t.rows()) == ({"c", "d"}, rows)
    changes.audit(t.java)


@pytest.mark.full
def test_a_table_with_an_overdue_file_that_cannot_be_rewritten_is_blocked(create, changes, maintd):
    t = create("id STRING", merge_on_read(2) | PLAIN | {"write.format.default": "orc"})
    fill(t, "a")
    t.sql("ALTER TABLE {t} SET TBLPROPERTIES ('write.format.default' = 'parquet')")
    fill(t, "b")
    delete_by_key(t, changes, "secret-a", "secret-b")
    rows = t.rows()

    daemon = with_deadline(maintd, "1s")
    daemon.until(lambda: any(entry["state"] == "blocked" for entry in daemon.get("tables")["tables"]), "the block")

    entry = look(daemon, t.name)
    assert "erasure deadline" in entry["why"]
    assert "orc" in entry["why"].lower()
    assert age_metric(daemon) > 1
    assert "b" not in secrets_in(live_files(t, "data_files"))
    assert t.rows() == rows
    assert "erasure deadline" in maintd("inspect", t.name)["blocked"][0]["reason"]


@pytest.mark.full
def test_a_partition_that_the_rule_leaves_out_blocks_the_table(create, maintd):
    t = create("id STRING, p INT PARTITIONED BY p", merge_on_read(3) | PLAIN)
    t.sql("INSERT INTO {t} SELECT concat('secret-', chr(97 + id)), CAST(id % 2 AS INT) FROM range(0, 20, 1, 1)")
    t.sql("DELETE FROM {t} WHERE id IN ('secret-a', 'secret-b')")

    # A job that can erase nothing is not urgent, so until the writers are quiet the table would only be held.
    options = {"threshold": {"erase-within": "1s", "quiet-for": "0s"}, "compact": {"where": "p = 0"}}
    maintd.config["rules"] = [{"tables": "*", "options": options}]
    daemon = Daemon(maintd)
    daemon.until(lambda: any(entry["state"] == "blocked" for entry in daemon.get("tables")["tables"]), "the block")

    assert "erasure deadline" in look(daemon, t.name)["why"]
    assert secrets_in(live_files(t)) & {"a", "b"} == {"b"}


@pytest.mark.full
def test_a_global_delete_that_an_orc_file_needs_is_erased_from_the_other_partitions(create, changes, maintd):
    t = create("id STRING, p INT", merge_on_read(2) | PLAIN)
    unpartitioned = t.java
    t.sql("ALTER TABLE {t} ADD PARTITION FIELD p")
    t.sql("INSERT INTO {t} VALUES ('secret-b', 1), ('z', 1)")
    t.sql("ALTER TABLE {t} SET TBLPROPERTIES ('write.format.default' = 'orc')")
    t.sql("INSERT INTO {t} VALUES ('secret-a', 0), ('z', 0)")
    t.sql("ALTER TABLE {t} SET TBLPROPERTIES ('write.format.default' = 'parquet')")
    changes.deleteSelected(unpartitioned, t.spark.session.sql("SELECT explode(array('secret-a', 'secret-b'))"))
    rows = t.rows()

    daemon = with_deadline(maintd, "1s")
    daemon.until(lambda: any(entry["state"] == "blocked" for entry in daemon.get("tables")["tables"]), "the block")

    why = look(daemon, t.name)["why"]
    assert "erasure deadline" in why
    assert "orc" in why.lower()
    assert "b" not in secrets_in(live_files(t, "data_files"))
    assert t.rows() == rows


@pytest.mark.full
def test_a_global_equality_delete_is_erased_among_more_partitions_than_a_policy_sees(create, changes, maintd):
    t = create("id STRING, p INT", merge_on_read(2) | PLAIN)
    unpartitioned = t.java
    t.sql("ALTER TABLE {t} ADD PARTITION FIELD p")
    t.sql("INSERT INTO {t} SELECT IF(id = 10099, 'secret-a', string(id)), CAST(id / 10 AS INT) FROM range(10100)")
    changes.deleteSelected(unpartitioned, t.spark.session.sql("SELECT 'secret-a'"))
    before = live_files(t, "data_files")

    daemon = with_deadline(maintd, "1s")
    daemon.until(lambda: erased(daemon), "the erasure")

    assert secrets_in(live_files(t)) == set()
    assert len(before - live_files(t)) == 1
    assert t.spark.value(f"SELECT count(*) FROM {t.name}") == 10099


@pytest.mark.full
@pytest.mark.parametrize("version", [2, 3])
def test_a_table_that_is_never_quiet_is_erased(create, changes, maintd, version):
    patient = {"commit.retry.num-retries": 100, "commit.retry.min-wait-ms": 10, "format-version": version}
    t = create("id INT, version INT, p INT PARTITIONED BY p", patient)
    changes.start(t.java, 300)
    try:
        daemon = with_deadline(maintd, "3s")

        def oldest() -> float | None:
            changes.commits()  # fails if the writer has
            dates = [entry["oldest_unapplied_delete"] for entry in daemon.get("tables")["tables"]]
            return epoch(dates[0]) if dates and dates[0] else None

        first = daemon.until(oldest, "a delete")
        daemon.until(lambda: (oldest() or 0) > first + 10, "the erasure of ten seconds of deletes")
    finally:
        model = json.loads(changes.stop())

    daemon.until(lambda: erased(daemon) and look(daemon, t.name) and erased(daemon), "the last erasure")
    assert t.spark.rows(f"SELECT id, version FROM {t.name}") == [tuple(row) for row in model]
    assert t.files("sum(record_count)") == [(len(model),)]
    assert live_files(t, "delete_files") == set()
    changes.audit(t.java)


@pytest.mark.full
def test_workers_erase(create, changes, maintd, temporal, bucket):
    t = create("id STRING", merge_on_read(3), type="jdbc", on=bucket)
    fill(t, "a", "b", "c")
    t.sql("DELETE FROM {t} WHERE id = 'secret-a'")
    delete_by_key(t, changes, "secret-b")
    rows, before = t.rows(), live_files(t, "data_files")
    Cluster(maintd, temporal).workers(1)

    daemon = with_deadline(maintd, "1s")
    daemon.until(lambda: erased(daemon), "the erasure")

    assert (t.rows(), t.files("sum(record_count)")) == (rows, [(298,)])
    assert (len(before & live_files(t)), live_files(t, "delete_files")) == (1, set())


@pytest.mark.full
def test_beside_another_engines_rewrites_the_files_are_rewritten_instead(create, changes, maintd):
    t = create("id STRING", merge_on_read(2) | PLAIN)
    fill(t, "a", "b")
    delete_by_key(t, changes, "secret-a")
    t.call("rewrite_data_files", ", options => map('rewrite-all', 'true')")
    delete_by_key(t, changes, "secret-b")
    rows = t.rows()

    daemon = with_deadline(maintd, "1s")
    daemon.until(lambda: erased(daemon), "the erasure")

    assert (secrets_in(live_files(t)), t.rows()) == (set(), rows)
    assert t.spark.value(f"SELECT count(*) FROM {t.name}.all_delete_files WHERE content = 1") == 0
