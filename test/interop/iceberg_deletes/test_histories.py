"""Seeded histories that Java wrote read the same in Java after a compaction."""

import json
import random

import pytest

from harness.rows import sort_rows
from iceberg.helpers import HERE
from iceberg_deletes.helpers import compact, option_flags, rows_with_lineage

COLUMNS = "id BIGINT, k STRING, n INT, s STRUCT<a: INT>, at TIMESTAMP_NTZ"
STEPS = "aaauueegpppccs"  # Changes.play explains the letters.


def seeds(quick, every):
    return [n if n < quick else pytest.param(n, marks=pytest.mark.full) for n in range(every)]


def start_history(create, changes, seed, **where):
    """Seeds take turns at version 2, version 3 and an upgrade half way."""
    dice = random.Random(seed)
    t = create(COLUMNS, {"format-version": 3 if seed % 3 == 1 else 2, "commit.manifest.min-count-to-merge": 8}, **where)
    early, late = ("".join(dice.choices(STEPS, k=9)) for _ in range(2))
    changes.play(t.java, seed, "s" * (seed % 2) + "aa" + early + "va" * (seed % 3 == 2) + late)
    return t, dice


def check_rounds(t, changes, dice):
    orders = [[], ["--sort", "n desc, s.a"], ["--zorder", "id,k"]]
    for flags in dice.sample(orders, 2):
        planned = t.snapshot
        changes.play(t.java, dice.getrandbits(31), "".join(dice.choices("ppag", k=4)))
        before = rows_with_lineage(t)

        assert compact(t, "--snapshot", planned, *flags, delete_file_threshold=1)["snapshot_ids"]

        assert rows_with_lineage(t) == before
        changes.audit(t.java)
        changes.play(t.java, dice.getrandbits(31), "".join(dice.choices(STEPS, k=5)) + "a")

    changes.addColumn(t.java, None, "doomed", "int", None)
    changes.play(t.java, dice.getrandbits(31), "aax")
    last = t.java.schema().columns().size() - 1
    before = sort_rows(row[:last] + row[last + 1 :] for row in rows_with_lineage(t))
    t.sql("ALTER TABLE {t} DROP COLUMN doomed")
    compact(t, delete_file_threshold=1, min_input_files=1000, remove_dangling_deletes="true")
    t.expire()
    assert rows_with_lineage(t) == before
    assert t.java.currentSnapshot().summary()["total-delete-files"] == "0"
    changes.audit(t.java)
    assert compact(t, delete_file_threshold=1, min_input_files=1000)["snapshot_ids"] == []


@pytest.mark.parametrize("seed", seeds(3, 18))
def test_a_history_reads_the_same_and_java_writes_on_top(create, changes, seed):
    t, dice = start_history(create, changes, seed)
    check_rounds(t, changes, dice)


@pytest.mark.full
@pytest.mark.parametrize("seed", [100, 102])
def test_a_history_on_s3(create, changes, bucket, seed):
    t, dice = start_history(create, changes, seed, type="jdbc", on=bucket)
    check_rounds(t, changes, dice)


@pytest.mark.parametrize("seed", seeds(2, 12))
def test_the_plan_selects_by_deletes_as_javas_does(create, changes, spark, maintd, seed):
    t, _ = start_history(create, changes, 1000 + seed)
    plans, selections = spark.load(HERE / "Plans.java"), set()
    thresholds = [{"delete-file-threshold": str(n), "delete-ratio-threshold": "1"} for n in (1, 2, 3, 4, 6)]
    for threshold in [*thresholds, {"delete-ratio-threshold": "0.1"}, {"delete-ratio-threshold": "0.3"}]:
        options = threshold | {"min-file-size-bytes": "0"}
        theirs = json.loads(plans.plan(t.java, "", t.snapshot, options))
        ours = maintd("plan", t.name, *option_flags(options))

        groups = frozenset(frozenset(group["files"]) for group in theirs["groups"])
        assert {frozenset(group["files"]) for group in ours["groups"]} == groups
        selections.add(groups)
    assert len(selections) > 1
