"""Our partition statistics equal Java's, and each builds on the other's."""

import pytest

from iceberg.helpers import contents


def analyze(t):
    return t.maintd("analyze", t.name, "--no-columns")


def live(lines):
    """Leaves out the partitions without files, which only an incremental computation remembers."""
    return sorted(line for line in lines if ", 0, 0, 0, 0, 0, 0, 0, null" not in line)


@pytest.mark.parametrize("version", [pytest.param(1, marks=pytest.mark.full), 2, 3])
def test_ours_and_javas_take_turns(create, api, oracle, version):
    mode = "merge-on-read" if version > 1 else "copy-on-write"
    t = create("id INT, p STRING PARTITIONED BY p", {"format-version": version, "write.delete.mode": mode})
    t.insert("(1, 'b'), (2, 'b'), (3, NULL), (4, 'é'), (5, 'a'), (6, 'a'), (7, 'a')")
    assert not analyze(t)["incremental_partitions"]
    assert list(oracle.partitions(t.java)) == list(oracle.fromScratch(t.java))

    t.sql("DELETE FROM {t} WHERE id IN (1, 5)", "DELETE FROM {t} WHERE p = 'é'")
    if version > 1:
        api.deleteWhereId(t.java, 6, 0, ["a"])
    t.java.rewriteManifests().commit()
    api.append(t.java, 1, 6)
    assert analyze(t)["incremental_partitions"]
    ours = list(oracle.partitions(t.java))
    assert live(ours) == live(oracle.fromScratch(t.java))
    assert ours == list(oracle.recompute(t.java, True))  # on top of our first file

    t.sql("DELETE FROM {t} WHERE id = 7")
    assert analyze(t)["incremental_partitions"]  # on top of Java's
    assert list(oracle.partitions(t.java)) == list(oracle.recompute(t.java, True))


@pytest.mark.parametrize("version", [1, 2])
def test_evolved_specs_share_one_partition_type(create, api, oracle, version):
    t = create("id INT, s STRING, at TIMESTAMP", {"format-version": version})
    api.append(t.java, 1, 3)
    assert analyze(t)["files"] == []
    for seed, change in enumerate(
        [
            lambda: api.partitionBy(t.java, "s", "identity"),
            lambda: api.partitionBy(t.java, "at", "day"),
            lambda: t.java.updateSpec().removeField("s").commit(),
            lambda: api.partitionBy(t.java, "id", "bucket[3]"),
            lambda: t.java.updateSpec().renameField("at_day", "the day").commit(),
        ]
    ):
        change()
        api.append(t.java, seed // 2, 5)
        assert analyze(t)["incremental_partitions"] == (seed > 0)
        assert sorted(oracle.partitions(t.java)) == sorted(oracle.fromScratch(t.java))


def test_an_earlier_file_outlasts_wider_types_an_upgrade_and_a_dropped_column(create, oracle):
    t = create("id INT, p INT, q INT PARTITIONED BY p, q")
    t.insert("(1, 1, 1), (2, 1, 2), (3, 2, 1)")
    analyze(t)
    t.sql("ALTER TABLE {t} ALTER COLUMN p TYPE BIGINT", "ALTER TABLE {t} SET TBLPROPERTIES ('format-version' = 3)")
    t.insert("(4, 1, 1)")
    assert analyze(t)["incremental_partitions"]
    assert list(oracle.partitions(t.java)) == list(oracle.fromScratch(t.java))

    t.java.updateSpec().removeField("q").commit()
    t.java.updateSchema().deleteColumn("q").commit()
    t.java.newFastAppend().commit()
    assert analyze(t)["incremental_partitions"]
    # Partition, spec, rows and files: what only q told apart is now one partition.
    assert [line[:11] for line in oracle.partitions(t.java)] == ["[1, 0, 3, 3", "[2, 0, 1, 1"]


def test_every_type_can_be_a_partition(create, api, oracle):
    t = create("id INT")
    types = ["boolean", "long", "float", "double", "date", "time", "timestamp", "timestamptz", "string", "binary"]
    for i, type in enumerate([*types, "uuid", "decimal(3,1)", "decimal(38,10)"]):
        api.addColumn(t.java, f"c{i}", type)
        api.partitionBy(t.java, f"c{i}", "identity")
    for rows in (8, 12):
        api.append(t.java, 1, rows)
        assert analyze(t)["partitions"] == rows
        assert list(oracle.partitions(t.java)) == list(oracle.fromScratch(t.java))


def test_a_table_with_unreadable_rows_still_gets_them(create, oracle):
    t = create("id INT, p INT PARTITIONED BY p", {"write.format.default": "avro"})
    t.insert("(1, 1), (2, 2)")
    result = t.maintd("analyze", t.name, expect=5)
    assert "avro" in result["error"]["message"].lower()
    assert (result["partitions"], result["columns"]) == (2, [])
    assert list(oracle.partitions(t.java)) == list(oracle.fromScratch(t.java))
    before = contents(t.catalog.warehouse)
    assert "avro" in t.maintd("analyze", t.name, expect=4)["error"]["message"].lower()
    assert contents(t.catalog.warehouse) == before


def test_an_earlier_file_that_does_not_add_up_is_not_built_on(create, oracle):
    t = create("id INT, p INT PARTITIONED BY p")
    t.insert("(1, 1)")
    analyze(t)
    [stale] = t.java.partitionStatisticsFiles()
    t.insert("(2, 2)")
    wrong = t.spark.jvm.org.apache.iceberg.ImmutableGenericPartitionStatisticsFile.builder().snapshotId(t.snapshot)
    wrong = wrong.path(stale.path()).fileSizeInBytes(stale.fileSizeInBytes()).build()
    t.java.updatePartitionStatistics().setPartitionStatistics(wrong).commit()
    t.insert("(3, 3)")
    assert not analyze(t)["incremental_partitions"]
    assert list(oracle.partitions(t.java)) == list(oracle.fromScratch(t.java))
