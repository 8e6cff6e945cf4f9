"""Java creates and writes, maintd finds and compacts, Java reads and writes on top."""

import json

from harness import databases
from metastores.helpers import COMPACT, Table, on, until


def listed(table) -> str:
    return json.dumps(table.maintd("tables"))


@on("paimon-sqlite", "paimon-postgres", "paimon-mysql", "paimon-hive", "iceberg-mysql", "iceberg-hive")
def test_java_reads_and_writes_on_top_of_a_compaction(create):
    table = create(local=True)
    assert table.name in listed(table)

    assert table.compact()["files_removed"] == 3
    table.spark.sql(f"INSERT INTO {table} VALUES (3)")
    # By its folder, the table is found in its catalog.
    assert table.maintd("compact", table.folder, *COMPACT)["table"] == str(table)

    assert (table.ids(), table.file_count()) == ([0, 1, 2, 3], 1)
    table.spark.sql(f"DROP TABLE {table}")
    assert table.name not in listed(table)
    assert "has no table" in table.compact(expect=2)["error"]["message"]


@on("paimon-postgres", "paimon-mysql", "paimon-hive", "iceberg-postgres", "iceberg-mysql", "iceberg-hive")
def test_a_writer_that_appends_throughout_loses_no_row(create):
    table = create()
    writer = table.append(3, 100_000)
    ours = []

    for _ in range(4):
        ours.extend(table.compact()["snapshot_ids"] + table.compact()["snapshot_ids"])
        # Without a pause, a slow writer would lose every race.
        until(lambda: writer.acknowledged() >= len(ours), "the writer to keep up")

    acknowledged = writer.finish()
    assert len(ours) == 8
    assert table.ids() == list(range(3 + acknowledged))
    if table.format == "paimon":
        assert {table.java().snapshot(int(id)).commitKind().name() for id in ours} == {"COMPACT"}
    else:
        assert {table.java().snapshot(int(id)).operation() for id in ours} == {"replace"}


@on("iceberg-postgres", "iceberg-mysql")
def test_a_wrong_password_is_not_shown(create):
    table = create(local=True)
    table.settings["properties"]["jdbc.password"] = databases.PASSWORD + "x"

    message = table.compact(expect=1)["error"]["message"]

    assert "password" in message
    assert "s3cr3t" not in message + table.maintd.stderr


@on("paimon-hive")
def test_each_format_sees_only_its_own_tables_in_a_metastore(create, request):
    paimon, iceberg = create(local=True), Table(request, "iceberg-hive")
    # The first server is down.
    paimon.settings["uri"] = f"thrift://127.0.0.1:{databases.free_port()}, {paimon.uri}"

    for own, other in ((paimon, iceberg), (iceberg, paimon)):
        stranger = f"{own.catalog}.{other.database}.{other.name}"
        assert str(own) in listed(own)
        assert stranger not in listed(own)
        assert "has no table" in own.maintd("compact", stranger, expect=2)["error"]["message"]


@on("iceberg-hive")
def test_the_metastore_shows_the_new_snapshot_and_keeps_the_rest(create):
    table = create(options={"team": "données"})
    conf = table.spark.jvm.org.apache.hadoop.hive.conf.HiveConf()
    conf.set("hive.metastore.uris", table.uri)
    client = table.spark.jvm.org.apache.hadoop.hive.metastore.HiveMetaStoreClient(conf)
    before = client.getTable(table.database, table.name)

    table.compact()

    after, head = client.getTable(table.database, table.name), table.java().currentSnapshot()
    client.close()
    parameters = dict(after.getParameters())
    assert json.loads(parameters["current-snapshot-summary"]) == dict(head.summary())
    assert parameters == dict(before.getParameters()) | {
        "metadata_location": table.java().operations().current().metadataFileLocation(),
        "previous_metadata_location": before.getParameters()["metadata_location"],
        "current-snapshot-id": str(head.snapshotId()),
        "current-snapshot-timestamp-ms": str(head.timestampMillis()),
        "current-snapshot-summary": parameters["current-snapshot-summary"],
        "snapshot-count": "4",
        "numFiles": "1",
        "totalSize": head.summary()["total-files-size"],
    }
    for field in ("getOwner", "getTableType", "getCreateTime"):
        assert getattr(after, field)() == getattr(before, field)()
    assert after.getSd().getLocation() == before.getSd().getLocation()
