"""Partition values of type fixed, which Java stores with a length in front, and PyIceberg without."""

from pathlib import Path

import pyarrow as pa
import pytest
from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.table import StaticTable

from daemon.helpers import Daemon
from default_rule.watch import look
from harness.rows import arrow_rows
from iceberg.helpers import HERE, Table


@pytest.mark.full
@pytest.mark.parametrize("version", [1, 2, 3])
def test_every_job_works_on_javas_table(create, api, maintd, spark, version):
    t = create("id INT", {"format-version": version})
    api.addColumn(t.java, "c", "fixed[3]")
    api.append(t.java, 0, 6)  # whose rows have to be routed
    api.partitionBy(t.java, "c", "identity")
    api.partitionBy(t.java, "c", "bucket[2]")
    for seed in (0, 0, 1, 1, 2):
        api.append(t.java, seed, 6)
    before = api.read(t.java)
    partitions = set(api.partitions(t.java).splitlines())

    t.compact("-o", "rewrite-all=true")
    t.compact()
    maintd("compact-manifests", t.name)

    assert api.read(t.java) == before
    assert set(api.partitions(t.java).splitlines()) <= partitions
    values = [line.split(", ")[1].rstrip("]") for line in before.splitlines()]
    for value in set(values):  # The filter skips manifests by their summaries.
        assert len(t.rows("WHERE c IS NULL" if value == "null" else f"WHERE c = X'{value}'")) == values.count(value)
    assert {"/".join(Path(file).parts[-3:-1]) for file in api.files(t.java)} <= partitions
    assert len(api.files(t.java)) == len(set(values))
    assert len(list(StaticTable.from_metadata(t.metadata_file).scan().plan_files())) == len(set(values))

    oracle = spark.load(HERE.parent / "iceberg_statistics/JavaStatistics.java")
    assert maintd("analyze", t.name)["partitions"] == len(set(values))
    assert list(oracle.partitions(t.java)) == list(oracle.fromScratch(t.java))
    api.append(t.java, 1, 6)
    t.java.rewriteManifests().commit()
    after = api.read(t.java)
    assert maintd("analyze", t.name)["partitions"] == len(set(values))
    maintd("expire", t.name, "--retain-last", 1, "--older-than", 0)
    maintd("orphans", t.name, "--older-than", 0, "--force")
    maintd("check", t.name, "--deep")
    assert api.read(t.java) == after
    assert len(after.splitlines()) == len(before.splitlines()) + 6


def test_the_daemon_merges_files_whose_manifests_decode_in_both_ways(create, api, maintd):
    """Read without its length, a last byte of 0x80 or more becomes a part of the row count."""
    t = create("id INT")
    api.addColumn(t.java, "c", "fixed[1]")
    api.partitionBy(t.java, "c", "identity")
    seed = next(seed for seed in range(100) if api.firstRow(t.java, seed).rstrip("]")[-2] in "89abcdef")
    for _ in range(6):
        api.append(t.java, seed, 1)
    before, partition = api.read(t.java), api.partitions(t.java)

    maintd.config["rules"] = [{"tables": "*", "options": {"threshold": {"quiet-for": "1ms"}}}]
    assert look(Daemon(maintd), t.name)["state"] == "healthy"

    assert (api.read(t.java), api.partitions(t.java), len(api.files(t.java))) == (before, partition, 1)


def test_pyicebergs_table_becomes_one_that_java_reads_too(spark, maintd):
    t = Table(spark, maintd, spark.iceberg_catalog(type="jdbc"))
    uri = t.catalog.settings["uri"].replace("sqlite:", "sqlite:///")
    catalog = SqlCatalog(t.catalog.name, uri=uri, warehouse=f"file://{t.catalog.warehouse}")

    def rows(value: bytes) -> pa.Table:
        return pa.table({"id": range(100), "c": pa.array([value] * 100, pa.binary(3))})

    table = catalog.create_table("db.t", rows(b"abc").schema)
    with table.update_spec() as spec:
        spec.add_identity("c")
    looks_like_a_length = b"\x06\xff\x01"
    for value in (looks_like_a_length, looks_like_a_length, b"abc"):
        table.append(rows(value))
    before = arrow_rows(table.scan().to_arrow())

    assert t.compact()["files_removed"] == 2
    maintd("compact-manifests", t.name)

    assert arrow_rows(table.refresh().scan().to_arrow()) == t.rows() == before
    table.append(rows(b"abc"))
    maintd("check", t.name)
    assert len(table.scan().to_arrow()) == 400
