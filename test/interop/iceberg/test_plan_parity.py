"""`maintd plan` equals Java's BinPackRewriteFilePlanner on real metadata."""

import json
import random

import pytest

from iceberg.helpers import HERE

FILTERS = [
    "",
    "id >= 450",
    "KIND = 'a'",
    "kind IS NULL OR id < 200",
    "day < '2026-02-01' AND id IN (50, 700)",
    "NOT (kind = 'b')",
]
FIGURES = ("bytes", "expected_output_files", "split_size")


@pytest.mark.parametrize("seed", [n if n < 5 else pytest.param(n, marks=pytest.mark.full) for n in range(60)])
def test_the_plan_equals_javas(create, spark, maintd, seed):
    dice = random.Random(seed)
    partitioning = dice.choice(["", " PARTITIONED BY kind", " PARTITIONED BY kind, months(day)"])
    t = create("id INT, kind STRING, day DATE" + partitioning, {"write.target-file-size-bytes": 1_000_000})
    plans, java = spark.load(HERE / "Plans.java"), t.java
    plans.fill(java, seed)
    snapshot = java.currentSnapshot()
    for _ in range(dice.randrange(3)):
        snapshot = java.snapshot(snapshot.parentId())
    where = FILTERS[seed % len(FILTERS)]

    # Java's order of files varies, so no limit on a group's size may bind.
    for options in ({"min-input-files": str(dice.randint(2, 5))}, {"rewrite-all": "true"}):
        theirs = json.loads(plans.plan(java, where, snapshot.snapshotId(), options))
        flags = [word for key, value in options.items() for word in ("-o", f"{key}={value}")]
        flags += ["--snapshot", snapshot.snapshotId(), *(["--where", where] if where else [])]
        ours = maintd("plan", t.name, "--planner", maintd.binpack, *flags)

        # Parity is judged before the host takes out what would gain nothing.
        gainless = {file for skip in ours["skipped"] if skip["code"] == "no_gain" for file in skip["files"]}
        groups = {frozenset(group["files"]): group for group in ours["groups"]}
        assert ours["total_group_count"] == theirs["total_group_count"]
        assert gainless.union(*groups) == {file for group in theirs["groups"] for file in group["files"]}
        assert set(groups) == {frozenset(group["files"]) - gainless for group in theirs["groups"]} - {frozenset()}
        for group in theirs["groups"]:
            assert (ours["write_max_file_size"], ours["output_spec_id"]) == (group["max"], group["spec"])
            if gainless.isdisjoint(group["files"]):
                own = groups[frozenset(group["files"])]
                assert [own[figure] for figure in FIGURES] == [group[figure] for figure in FIGURES]
    assert groups and not gainless
