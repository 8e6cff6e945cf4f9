"""A small commit to a large bucket costs little memory, and only the pages that can hold its keys."""

import json
import random
import sys
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import pytest

from harness import tools
from harness.process import Process
from paimon_lookup_cost.reads import TAIL_BYTES, DataFile, RecordingRelay, cost, data_files

MEMORY_MIB = 256
GONE = -1


@dataclass(frozen=True)
class Shape:
    rows: int
    keys: int  # In each commit.
    key: str
    options: str = ""

    @property
    def region_ids(self) -> int:
        return 2 * self.rows // 3 + 1


class Usage(NamedTuple):
    wall: float
    cpu: float
    peak_mib: float


SMALL = Shape(300_000, 20, "region,id", ", 'parquet.page.row.count.limit' = '2000', 'file.block-size' = '2 mb'")
LARGE = Shape(10_000_000, 1000, "id")


@pytest.mark.parametrize("shape", [SMALL, pytest.param(LARGE, marks=pytest.mark.full)], ids=["small", "large"])
def test_a_small_commit_reads_only_the_pages_that_can_hold_its_keys(spark, maintd, bucket, tmp_path, shape):
    catalog = spark.paimon_catalog(on=bucket)
    name = catalog.table("t")
    spark.sql(
        f"""CREATE TABLE {name} (region STRING, id BIGINT, version INT, amount BIGINT, note STRING) USING paimon
        TBLPROPERTIES ('primary-key' = '{shape.key}', 'bucket' = '1', 'write-only' = 'true',
        'changelog-producer' = 'lookup', 'deletion-vectors.enabled' = 'true' {shape.options})"""
    )
    java = spark.load(Path(__file__).with_name("LargeBucket.java"))
    java.fill(spark.paimon_table(name), str(tmp_path), shape.rows, shape.region_ids)
    files = data_files(java.pages(spark.paimon_table(name)))
    assert files

    rng = random.Random(1)
    cluster = range(shape.rows, shape.rows + 4 * shape.keys)
    versions = {}  # Of the ids that have changed. Odd ids are new.
    for version, (case, among) in enumerate({"clustered": cluster, "spread": range(2 * shape.rows)}.items(), 1):
        ids = sorted(rng.sample(among, shape.keys))
        deletes = set(ids[::10])
        upserts = [id for id in ids if id not in deletes]
        java.change(spark.paimon_table(name), str(tmp_path), upserts, list(deletes), version, shape.region_ids)
        written = spark.paimon_table(name).snapshotManager().latestSnapshotId()

        with RecordingRelay(bucket.endpoint) as relay:
            relayed = replace(bucket, endpoint=relay.uri)
            maintd.add_catalog(catalog, properties=relayed.properties, allow_unlocked_commits=True)
            usage = measured(maintd, tmp_path / case, "compact", name, "--memory-limit", f"{MEMORY_MIB}MiB")
        print(f"\n{case}: {usage.peak_mib:.0f} MiB resident, {usage.cpu:.2f} s of CPU")
        assert usage.peak_mib <= MEMORY_MIB
        check_reads(relay, files, ids, shape)

        wanted = [entry for id in ids for entry in apply(versions, id, GONE if id in deletes else version)]
        table = spark.paimon_table(name)
        assert java.changelog(table, written, shape.region_ids).splitlines() == wanted
        differences = java.differences(table, shape.rows, shape.region_ids).splitlines()
        assert sorted(differences) == sorted(f"{id} {version}" for id, version in versions.items())


def apply(versions: dict[int, int], id: int, after: int) -> list[str]:
    """Changes a row of the model, and returns the changelog of that."""
    before = versions.get(id, GONE if id % 2 else 0)
    versions[id] = after
    if after == GONE and id % 2:
        del versions[id]  # It is as it was at the start.
    if before == GONE:
        return [] if after == GONE else [f"+I {id} {after}"]
    return [f"-D {id} {before}"] if after == GONE else [f"-U {id} {before}", f"+U {id} {after}"]


def measured(maintd, folder: Path, *args: object) -> Usage:
    """Runs a command under a small parent, because a child's peak memory starts at its parent's."""
    command = [sys.executable, tools.ROOT / "test/bench/usage.py", maintd.binary, *args]
    env = {"MAINTD_CONFIG": str(maintd.write_config()), **maintd.env}
    with Process(command, folder, env, cwd=maintd.folder) as process:
        process.wait()
        return Usage(*json.loads(process.stdout))


def check_reads(relay: RecordingRelay, files: dict[str, DataFile], ids: list[int], shape: Shape) -> None:
    """A file is opened twice: to search its keys, and to fetch the rows that were found."""
    values = {"id": ids}
    if "region" in shape.key:
        values["region"] = [id // shape.region_ids for id in ids]
    read = limit = requests = 0
    for name, file in files.items():
        asked = relay.ranges(name, file.size)
        searched, fetched = file.pages_to_search(values), file.pages_of_rows(ids)
        assert file.strays(asked, searched + fetched) == [], name
        read += sum(map(len, asked))
        requests += len(asked)
        if searched:
            limit += 2 * (file.size - file.data_end + TAIL_BYTES) + cost(searched) + cost(fetched)
    total = sum(file.size for file in files.values())
    print(f"read {read:,} of {total:,} bytes in {requests} requests; footers, indexes and pages have {limit:,}")
    assert 0 < read <= limit
