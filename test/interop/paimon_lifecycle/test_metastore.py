"""Partition expiry of tables whose partitions a Hive Metastore lists."""

import uuid

import pytest

from daemon.helpers import Daemon
from metastores.gate import Gate

pytestmark = pytest.mark.full

OLD, OLDER, FUTURE = "2020-01-02", "2020-01-01", "2999-01-01"
OPTIONS = {"write-only": "true", "metastore.partitioned-table": "true", "partition.expiration-time": "7 d"}


class Listed:
    """A table of (id, dt, place) in a Hive catalog, and Hive's own client of the metastore."""

    def __init__(self, spark, maintd, uri: str, properties: dict | None = None, options: dict | None = None):
        self.spark, self.maintd, self.uri = spark, maintd, uri
        self.catalog = spark.served_catalog("paimon", "hive", uri, properties or {})
        maintd.add_catalog(self.catalog)
        self.database, self.name = self.catalog.name, f"t_{uuid.uuid4().hex[:8]}"
        pairs = ", ".join(f"'{key}' = '{value}'" for key, value in (OPTIONS | (options or {})).items())
        spark.sql(f"CREATE NAMESPACE {self.catalog}.{self.database}")
        spark.sql(
            f"CREATE TABLE {self} (id INT, dt STRING, place STRING) USING paimon "
            f"PARTITIONED BY (dt, place) TBLPROPERTIES ({pairs})"
        )
        hive = spark.jvm.org.apache.hadoop.hive
        conf = hive.conf.HiveConf()
        conf.set("hive.metastore.uris", uri)
        self.client = hive.metastore.HiveMetaStoreClient(conf)

    def __str__(self) -> str:
        return f"{self.catalog}.{self.database}.{self.name}"

    def insert(self, *days: str, place: str = "'a'") -> None:
        self.spark.sql(f"INSERT INTO {self} VALUES " + ", ".join(f"(1, '{day}', {place})" for day in days))

    def call(self, procedure: str, arguments: str) -> None:
        self.spark.sql(f"CALL {self.catalog}.sys.{procedure}(table => '{self}', {arguments})")

    def add_empty(self, day: str, place: str) -> None:
        paimon = self.spark.paimon_table(str(self)).catalogEnvironment().partitionModification()
        values = self.spark.jvm.java.util.LinkedHashMap()
        values.put("dt", day)
        values.put("place", place)
        paimon.createPartitions([values])

    def days(self, clause: str = "") -> list[str]:
        return [day for (day,) in self.spark.rows(f"SELECT dt FROM {self} {clause}")]

    def listed(self) -> list[str]:
        return sorted(name for name in self.client.listPartitionNames(self.database, self.name, 1000))

    def location(self, name: str) -> tuple:
        partition = self.client.getPartition(self.database, self.name, name)
        return partition.getSd().getLocation(), partition.getParameters().get("paimon_location")

    def reach_through(self, uri: str) -> None:
        self.maintd.config["catalogs"][self.catalog.name]["uri"] = uri


def test_the_metastore_ends_up_as_after_javas_expiry(spark, maintd, metastore):
    ours, theirs = tables = [Listed(spark, maintd, metastore) for _ in range(2)]
    for table in tables:
        table.insert(OLDER)
        table.call("create_tag", "tag => 'first'")
        table.call("create_branch", "branch => 'b', tag => 'first'")
        table.insert(OLD, FUTURE)
        table.insert(OLD, FUTURE, place="'ü/x=%41 +'")
        for day in (OLDER, OLD, FUTURE):
            table.add_empty(day, "a.done")
        table.add_empty(FUTURE, "awaited")
    before = ours.listed()

    foreseen = maintd("expire-partitions", ours, "--dry-run")["metastore_removed"]
    assert ours.listed() == before
    result = maintd("expire-partitions", ours)
    theirs.call("expire_partitions", "expiration_time => '7 d'")

    assert result["metastore_removed"] == foreseen == [name for name in before if OLD in name]
    assert len(foreseen) == 3 and "metastore_added" not in result
    # Java also drops the mark of a partition that the branch keeps.
    assert ours.listed() == sorted([*theirs.listed(), f"dt={OLDER}/place=a.done"])
    assert ours.days() == theirs.days() == [FUTURE, FUTURE]
    assert ours.days("VERSION AS OF 2") == [OLDER, OLD, FUTURE]  # The metastore has deleted no file.
    assert "metastore_removed" not in maintd("expire-partitions", ours)

    ours.insert(OLD)
    assert f"dt={OLD}/place=a" in ours.listed()


@pytest.mark.parametrize("strategy", ["values-time", "update-time"])
def test_the_daemon_finishes_what_a_killed_run_began(spark, maintd, metastore, strategy):
    options = {"partition.expiration-strategy": strategy, "partition.expiration-time": "1 ms"}
    table = Listed(spark, maintd, metastore, options=options)
    table.insert(OLD)
    if strategy == "update-time":
        table.insert(OLD, place="NULL")
    table.add_empty(OLD, "a.done")
    before = table.listed()
    with Gate(metastore, b"drop_partition") as gate:
        table.reach_through(gate.uri)
        process = maintd.start("expire-partitions", table, "--time-zone", "UTC")
        process.wait_until(gate.reached.is_set, "the first drop")
        process.kill()
        assert (table.days(), table.listed()) == ([], before)

        table.reach_through(metastore)
        maintd.config["rules"] = [{"tables": str(table), "jobs": ["expire-partitions"]}]
        Daemon(maintd).until(lambda: table.listed() == [], "the metastore to forget the partitions")


@pytest.mark.parametrize("properties", [{}, {"location-in-properties": "true"}], ids=["plain", "in-properties"])
def test_a_partition_that_is_filled_again_stays_listed(spark, maintd, metastore, properties):
    table = Listed(spark, maintd, metastore, properties, {"data-file.path-directory": "data"})
    table.insert(OLD, FUTURE, place="'x:y'")
    before = table.listed()
    location = table.location(before[0])
    with Gate(metastore, b"drop_partition") as gate:
        table.reach_through(gate.uri)
        process = maintd.start("expire-partitions", table)
        process.wait_until(gate.reached.is_set, "the first drop")
        assert table.days() == [FUTURE]
        table.insert(OLD, place="'x:y'")  # The writer finds it listed.
        gate.opened.set()
        process.wait()

    assert "removed 1 partition from the metastore, and added 1" in process.stdout
    assert (table.days(), table.listed()) == ([OLD, FUTURE], before)
    assert table.location(before[0]) == location


def test_the_daemon_expires_with_default_options(spark, maintd, metastore):
    table = Listed(spark, maintd, metastore)
    table.insert(OLD, FUTURE)
    maintd.config["rules"] = [{"tables": str(table), "jobs": ["expire-partitions"]}]

    Daemon(maintd).until(lambda: table.listed() == [f"dt={FUTURE}/place=a"], "the expiry")

    assert table.days() == [FUTURE]


def test_without_the_hive_catalog_the_table_is_refused(spark, maintd, metastore):
    table = Listed(spark, maintd, metastore)
    table.insert(OLD)
    folder = spark.paimon_table(str(table)).location().toString()
    maintd.config["catalogs"].clear()

    assert 'type = "hive"' in maintd("expire-partitions", folder, expect=4)["error"]["message"]

    assert table.days() == [OLD]
