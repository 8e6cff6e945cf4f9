"""An Iceberg table of upserts keeps few deletes, and its large files stay until much of them is deleted."""

import json
import random
from pathlib import Path

import pytest

from daemon.helpers import Daemon
from default_rule.watch import look
from iceberg.helpers import Table

EQUALITY = 2  # the `content` of an equality delete file
FILES = 5


@pytest.fixture
def upserts(spark):
    return spark.load(Path(__file__).with_name("Upserts.java"))


def load(spark, maintd, version, rows_each, partitions=1) -> Table:
    """Five files of the target size, under a rule that names only the tables. The first spec is unpartitioned."""
    properties = {"format-version": version, "write.delete.mode": "merge-on-read"}
    t = Table(spark, maintd, spark.iceberg_catalog(), "id BIGINT, p INT, payload STRING", properties)
    if partitions > 1:
        t.java.updateSpec().addField("p").commit()
    for file in range(FILES):
        t.sql(
            f"INSERT INTO {{t}} SELECT id, id % {partitions}, concat(sha2(string(id), 512), sha2(string(-id), 512)) "
            f"FROM range({file}, {FILES * rows_each}, {FILES}, 1)"
        )
    [(size,)] = t.files("max(file_size_in_bytes)")
    t.sql(f"ALTER TABLE {{t}} SET TBLPROPERTIES ('write.target-file-size-bytes' = '{size}')")
    maintd.config["rules"] = [{"tables": "*"}]
    return t


def delete_files(t: Table, content: int) -> int:
    return t.spark.value(f"SELECT count(*) FROM {t.name}.delete_files WHERE content = {content}")


def most_equality_files(t: Table) -> int:
    """The most that any snapshot has."""
    live = most = 0
    for snapshot in t.java.snapshots():
        summary = snapshot.summary()
        live += int(summary.getOrDefault("added-equality-delete-files", "0"))
        live -= int(summary.getOrDefault("removed-equality-delete-files", "0"))
        most = max(most, live)
    assert live == delete_files(t, EQUALITY)
    return most


def written_by_maintd(t: Table) -> list[Path]:
    """Hadoop leaves a checksum beside each file of Java's. Nothing has expired, so all files are still there."""
    files = [path for path in Path(t.location).rglob("*") if path.is_file() and path.suffix != ".crc"]
    return [
        path
        for path in files
        if not path.name.startswith("writer-") and not path.with_name(f".{path.name}.crc").exists()
    ]


def run_until_healthy(t: Table, runs: int):
    """Fails unless compact is due, takes exactly so many runs, and is never blocked."""
    for left in range(runs, -1, -1):
        health = t.maintd("inspect", t.name)
        assert ("compact" in [due["job"] for due in health["due"]]) == (left > 0), json.dumps(health)
        assert health["blocked"] == []
        if left:
            t.maintd("run")


@pytest.mark.parametrize("partitions", [1, pytest.param(FILES, marks=pytest.mark.full)])
@pytest.mark.parametrize("version", [2, 3])
def test_upserts_leave_at_most_20_equality_deletes_and_cost_under_a_quarter_of_the_table(
    spark, maintd, upserts, version, partitions
):
    rows_each = 20_000 if partitions == 1 else 60_000
    t = load(spark, maintd, version, rows_each, partitions)
    large, [(size,)] = t.files(), t.files("sum(file_size_in_bytes)")
    daemon = Daemon(maintd, interval="20ms")

    java, dice, latest = t.java, random.Random(1), {}
    for commit in range(100):
        ids = dice.sample(range(FILES * rows_each), 20)
        upserts.upsert(java, ids, partitions, str(commit))
        latest |= dict.fromkeys(ids, str(commit))
        assert look(daemon, t.name)["state"] == "healthy"

    assert 10 <= most_equality_files(t) <= 20
    ours = written_by_maintd(t)
    written = sum(path.stat().st_size for path in ours)
    print(f"maintd wrote {written} bytes in {len(daemon.jobs())} jobs, and the table has {size}")
    assert {".json", ".avro", ".parquet"} <= {path.suffix for path in ours}
    assert written < size / 4
    assert set(large) <= set(t.files())
    assert len(t.files()) <= FILES + 12 * partitions
    assert {job["state"] for job in daemon.jobs()} == {"done"}
    assert spark.rows(f"SELECT id, payload FROM {t.name} WHERE length(payload) < 4") == sorted(latest.items())
    assert spark.rows(f"SELECT count(*), count(DISTINCT id) FROM {t.name}") == [(FILES * rows_each,) * 2]


@pytest.mark.parametrize("version", [2, pytest.param(3, marks=pytest.mark.full)])
def test_only_the_file_of_which_enough_is_deleted_is_rewritten(spark, maintd, upserts, version):
    t = load(spark, maintd, version, 1000)
    large = set(t.files())
    # This is most of one file, and a tenth of the others.
    for commit in range(10):
        ids = [id for id in range(commit * 500, commit * 500 + 500) if id % FILES == 0 and id % 4 or id % 49 < 5]
        upserts.deleteIn(t.java, 0, ids)
    before = t.rows()
    assert maintd("inspect", t.name)["deletes"]["equality_files"] == 10

    run_until_healthy(t, runs=2)  # Only the compacted deletes show how much of each file is gone.
    assert len(large - set(t.files())) == 1
    assert (delete_files(t, EQUALITY), t.rows()) == (0, before)


@pytest.mark.full
@pytest.mark.parametrize("version", [2, 3])
def test_global_deletes_are_compacted_though_their_partition_has_no_data(spark, maintd, upserts, version):
    t = load(spark, maintd, version, 1000, partitions=FILES)
    large = t.files()
    for id in range(10):
        upserts.deleteEverywhere(t.java, [100 + id])
    before = t.rows()

    run_until_healthy(t, runs=1)
    assert (delete_files(t, EQUALITY), t.files(), t.rows()) == (0, large, before)


@pytest.mark.full
def test_dangling_deletes_go_unless_the_rule_keeps_them(spark, maintd, upserts):
    t = load(spark, maintd, 2, 1000, partitions=FILES)
    upserts.deleteIn(t.java, 77, [1])
    assert maintd("inspect", t.name)["deletes"]["dangling_files"] == 1

    maintd.config["rules"][0]["options"] = {"compact": {"remove-dangling-deletes": False}}
    run_until_healthy(t, runs=0)
    del maintd.config["rules"][0]["options"]
    run_until_healthy(t, runs=1)
    assert delete_files(t, EQUALITY) == 0


@pytest.mark.full
def test_a_rules_own_thresholds_hold_and_leave_nothing_due(spark, maintd, upserts):
    t = load(spark, maintd, 2, 1000)
    large, rule = set(t.files()), maintd.config["rules"][0]

    def delete(commits):
        for id in commits:
            upserts.deleteIn(t.java, 0, [100 + id])

    rule["options"] = {"compact": {"compact-deletes-threshold": 12}, "threshold": {"cold-after": "1ms"}}
    delete(range(11))
    run_until_healthy(t, runs=0)
    delete([11])
    run_until_healthy(t, runs=1)
    assert (delete_files(t, EQUALITY), set(t.files())) == (0, large)

    rule["options"] = {"binpack": {"delete-file-threshold": 3}}
    delete([20, 21])
    run_until_healthy(t, runs=1)
    assert not large & set(t.files())
    assert len(t.rows()) == FILES * 1000 - 14
