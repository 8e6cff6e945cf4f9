"""Paimon's Iceberg metadata is written by Paimon alone."""

from pathlib import Path

import pytest

from iceberg.helpers import contents

JOBS = [("compact",), ("compact-manifests",), ("analyze",), ("expire", "--retain-last", "1", "--older-than", "0s")]


@pytest.mark.parametrize("storage", ["table-location", "hadoop-catalog"])
def test_every_commit_to_a_mirror_is_refused(spark, maintd, table, storage):
    table.create("id INT", options={"metadata.iceberg.storage": storage})
    table.insert(*(f"({id})" for id in range(5)))
    warehouse = Path(table.catalog.warehouse)
    root, namespace = (warehouse, "db.db") if storage == "table-location" else (warehouse / "iceberg", "db")
    maintd.config["catalogs"] = {"mirror": {"format": "iceberg", "type": "filesystem", "warehouse": str(root)}}
    maintd.config["rules"] = [{"tables": "*"}]
    before = contents(warehouse)

    assert "mirrors the Paimon table" in str(maintd.run("run")[1])
    for job, *flags in JOBS:
        refusal = maintd(job, f"mirror.{namespace}.t", *flags, expect=4)["error"]["message"]
        assert f"mirrors the Paimon table at file:{table.folder}" in refusal.replace("at /", "at file:/")
    assert contents(warehouse) == before

    for id in (5, 6):
        table.insert(f"({id})")
        seen = spark.session.read().format("iceberg").load(str(root / namespace / "t")).count()
        assert seen == id + 1
