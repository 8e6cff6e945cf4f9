"""Overwrites, deletes and expiry in histories that Java wrote."""

import pytest

from iceberg.helpers import contents
from simulate.helpers import Events

pytestmark = pytest.mark.full
ALWAYS = ("--policy", "always")


@pytest.mark.parametrize("format", ["paimon", "iceberg"])
def test_a_removal_finds_the_rows_whatever_has_merged_them(spark, maintd, format):
    t = Events(spark, maintd, format)
    for seed in range(6):
        t.commit(seed, [100, 100])
    t.sql("DELETE FROM {t} WHERE id < 1000000")  # Two whole files, which the simulation has merged.
    maintd("compact", t.name)
    t.commit(6, [100, 100])
    t.sql("DELETE FROM {t} WHERE p = 1")  # A real compaction's output, which the simulation never had.
    before = contents(t.catalog.warehouse)

    result = t.simulate(*ALWAYS)

    [run], [untouched, actual] = result["runs"], result["baselines"]
    assert [point["files"] for point in untouched["timeline"]] == [2, 4, 6, 8, 10, 12, 10, 12, 6]
    assert [point["files"] for point in actual["timeline"]] == [2, 4, 6, 8, 10, 12, 2, 4, 2]
    assert [point["files"] for point in run["timeline"]] == [2, 4, 6, 8, 2, 4, 4, 6, 3]
    assert 0.7 < run["bytes_rewritten_by_writers"] / run["bytes_rewritten"] < 0.9
    assert untouched["bytes_rewritten_by_writers"] == 0
    assert contents(t.catalog.warehouse) == before

    late = t.simulate(*ALWAYS, "--last", 3)
    assert (late["commits"], late["files_ingested"]) == (2, 2)
    assert [point["files"] for point in late["baselines"][0]["timeline"]] == [2, 4, 2]


@pytest.mark.parametrize(
    ("format", "properties"),
    [
        ("paimon", {"deletion-vectors.enabled": "true"}),
        ("iceberg", {"format-version": 2, "write.delete.mode": "merge-on-read", "write.delete.granularity": "file"}),
        ("iceberg", {"format-version": 3, "write.delete.mode": "merge-on-read"}),
    ],
)
def test_deletes_add_up_until_the_planner_applies_them(spark, maintd, format, properties):
    t = Events(spark, maintd, format, properties=properties)
    for seed in range(5):
        t.commit(seed, [1000])
    real = [maintd("compact", t.name)]
    for tenth in range(4):
        t.sql(f"DELETE FROM {{t}} WHERE id % 100 BETWEEN {9 * tenth} AND {9 * tenth + 8}")
        real.append(maintd("compact", t.name, "-o", "delete-ratio-threshold=0.3"))
    assert [len(job["snapshot_ids"]) for job in real] == [1, 0, 0, 0, 1]

    [run] = t.simulate(*ALWAYS, "-o", "delete-ratio-threshold=0.3")["runs"]

    assert [point["commits"] for point in run["timeline"]] == [0, 0, 0, 0, 1, 1, 1, 1, 2]
    assert run["final_bytes"] == pytest.approx(real[-1]["bytes_added"], rel=0.1)
