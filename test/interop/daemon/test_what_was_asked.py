"""The daemon and the commands do what a table, a rule or a request asks, or refuse it."""

import json
import sqlite3
import urllib.error
import urllib.request
from contextlib import closing

import pytest

from daemon.helpers import TOKEN, Daemon, Table

NINETY_DAYS = {
    "paimon": ("snapshot.time-retained", "90 d"),
    "iceberg": ("history.expire.max-snapshot-age-ms", 90 * 24 * 3600 * 1000),
}
SHORT = {"older-than": "0", "retain-last": 1, "writer-grace": "0"}


def expire_by_rule(maintd, options) -> None:
    maintd.config["rules"] = [
        {"tables": "*", "jobs": ["expire"], "options": {"expire": options, "threshold": {"expire-interval": "1ms"}}}
    ]


def explained(maintd, table, key) -> tuple[str, str]:
    settings = {s["key"]: s for s in maintd("config", "explain", table.name)["settings"]}
    return settings[f"options.{key}"]["value"], settings[f"options.{key}"]["source"]


@pytest.mark.parametrize("format", ["paimon", "iceberg"])
def test_a_tables_longer_retention_beats_a_rule_unless_that_overrides_it(spark, maintd, format):
    table, (key, value) = Table(spark, maintd, format), NINETY_DAYS[format]
    spark.sql(f"ALTER TABLE {table.name} SET TBLPROPERTIES ('{key}' = '{value}')")
    table.feed(4)
    expire_by_rule(maintd, SHORT)

    [job] = maintd("run")["jobs"]
    assert [skip["code"] for skip in job["result"]["skipped"]] == ["table_retention"]
    assert spark.rows(f"SELECT id FROM {table.name} VERSION AS OF {table.snapshot_ids()[0]}") == [(0,)]
    source = f"the table's {key}; rules[1] asks for 0 seconds"
    assert explained(maintd, table, "expire.older-than") == ("90 days", source)

    expire_by_rule(maintd, SHORT | {"override-table": True})
    source = f"rules[1]; the table's {key} asks for 90 days"
    assert explained(maintd, table, "expire.older-than") == ("0 seconds", source)
    maintd("run")
    assert len(table.snapshot_ids()) == 1
    table.check_rows()


def test_an_iceberg_branch_keeps_the_longer_of_its_own_retention_and_the_rules(spark, maintd):
    table = Table(spark, maintd, "iceberg")
    table.feed(6)
    ids = table.snapshot_ids()
    java = spark.iceberg_table(table.name).manageSnapshots().createBranch("audit", ids[2])
    java.setMinSnapshotsToKeep("audit", 3).setMinSnapshotsToKeep("main", 1).commit()
    expire_by_rule(maintd, SHORT | {"retain-last": 2})

    maintd("run")
    assert table.snapshot_ids() == ids[:3] + ids[4:]
    table.check_rows()


def test_a_month_is_never_taken_for_a_minute_and_explain_spells_units_out(spark, maintd):
    table = Table(spark, maintd, "paimon", keys=5)
    minutes = "'snapshot.time-retained' = '5M', 'compaction.optimization-interval' = '2M'"
    spark.sql(f"ALTER TABLE {table.name} SET TBLPROPERTIES ({minutes})")
    table.feed(2)
    assert "ambiguous" in maintd("expire", table.name, "--older-than", "1M", expect=2)["error"]["message"]
    maintd("plan", table.name)

    options = {"expire": {"trash-grace": "1m"}, "sizetiered": {"target-file-size-bytes": 256}}
    maintd.config["rules"] = [{"tables": "*", "options": options}]
    assert explained(maintd, table, "expire.older-than") == ("5 minutes", "the table's snapshot.time-retained")
    assert explained(maintd, table, "expire.trash-grace") == ("1 minute", "rules[1]")
    assert explained(maintd, table, "sizetiered.target-file-size-bytes") == ("256 B", "rules[1]")

    expire_by_rule(maintd, {"older-than": "1M"})
    for command in (["config", "check"], ["run"]):
        assert "ambiguous" in maintd(*command, expect=2)["error"]["message"]


def test_a_paused_table_is_not_expired_while_the_state_is_locked(spark, maintd):
    table = Table(spark, maintd, "paimon")
    table.feed(3)
    expire_by_rule(maintd, SHORT)
    maintd("pause", table.name)
    with closing(sqlite3.connect(maintd.folder / "state" / "state.db")) as state:
        state.execute("BEGIN EXCLUSIVE")
        [failure] = maintd("run", expect=1)["failures"]
    assert "counts as paused" in failure["error"]
    assert len(table.snapshot_ids()) == 3


def test_a_key_or_a_flag_that_would_be_ignored_is_refused(spark, maintd):
    table = Table(spark, maintd, "paimon")
    table.feed(3)
    daemon = Daemon(maintd)
    for keys in (
        {"job": "expire", "branch": "nope", "where": "id = 1", "options": ["older-than=0", "retain-last=1"]},
        {"job": "compact-manifests", "options": ["dry-run=true"]},
        {"job": "expire-partitions", "partitions": "id=1"},
    ):
        headers = {"Authorization": f"Bearer {TOKEN}", "Content-Type": "application/json"}
        body = json.dumps({"table": table.name} | keys).encode()
        request = urllib.request.Request(f"{daemon.url}/api/v1/jobs", body, headers)
        with pytest.raises(urllib.error.HTTPError, match="400"):
            urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request)
    assert daemon("inspect", table.name, "--no-plan")["due"] is None
    assert daemon("inspect", table.name)["due"] == []
    daemon("compact", table.name, "--memory-limit", "1000t", expect=2)
    daemon("compact-manifests", table.name, "--branch", "", expect=2)
    daemon("config", "check", expect=2)
    maintd("compact", table.name, "--branch", "", expect=2)
    maintd("compact", table.name, "--case-sensitive", expect=2)
    assert (daemon.jobs(), len(table.snapshot_ids())) == ([], 3)


def test_check_follows_its_rule_without_a_daemon_too(spark, maintd):
    table = Table(spark, maintd, "iceberg")
    table.feed(1)
    maintd.config["rules"] = [{"tables": "*", "options": {"check": {"deep": True}}}]
    assert maintd("check", table.name)["deep"]
    assert not maintd("check", table.name, "--deep=false")["deep"]


@pytest.mark.full
def test_a_partition_of_deleted_rows_is_compacted_among_a_thousand_quiet_ones(spark, maintd):
    catalog = spark.iceberg_catalog()
    table = catalog.table("t")
    maintd.add_catalog(catalog)
    options = "TBLPROPERTIES ('write.delete.mode' = 'merge-on-read')"
    spark.sql(f"CREATE TABLE {table} (id BIGINT, p BIGINT) USING iceberg PARTITIONED BY (p) {options}")
    for _ in range(3):
        spark.sql(f"INSERT INTO {table} SELECT id, id FROM range(1000)")
    spark.sql(f"INSERT INTO {table} SELECT id, 1000 FROM range(100)")
    spark.sql(f"DELETE FROM {table} WHERE p = 1000 AND id < 90")
    maintd.config["rules"] = [{"tables": "*", "jobs": ["compact"]}]

    [job] = maintd("run")["jobs"]
    assert (job["reason"], job["result"]["rows_written"]) == ("90 of 100 rows deleted", 10)
    assert spark.rows(f"SELECT id FROM {table} WHERE p = 1000") == [(id,) for id in range(90, 100)]
