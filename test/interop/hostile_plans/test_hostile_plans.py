"""Whatever a planner answers, the plan is rejected or Java reads the same rows afterwards."""

import os
import random
import subprocess
from collections import Counter

import pytest

from harness import tools
from hostile_plans.tables import KEYED, TABLES, Iceberg, Paimon
from iceberg.helpers import contents

# planner/main.go has the tricks.
INVALID = [
    *("out-of-range", "repeated", "in-two-groups", "taken-and-skipped", "empty", "across-units"),
    *("no-such-level", "negative-size", "no-such-spec", "no-such-sort"),
]
DOUBTFUL = [
    *("any-files", "non-neighbours", "backwards", "without-newest", "partial-run"),
    *("any-level", "any-spec", "any-sort", "any-transform", "shreds"),
]
VALID = ["none", "none", "none", "giant-sizes", "many-groups"]
REFUSALS = ("invalid", "sort", "cannot be applied", "would cut them")
ENOUGH_MERGED = 6  # Files, after which a table grows again.
SEED = os.environ.get("MAINTD_PLAN_SEED", "0")


@pytest.fixture(scope="module")
def planner(tmp_path_factory):
    wasm = tmp_path_factory.mktemp("planner") / "hostile.wasm"
    build = [
        "go",
        "build",
        "-buildmode=c-shared",
        "-buildvcs=false",
        "-o",
        wasm,
        "./test/interop/hostile_plans/planner",
    ]
    subprocess.run(build, cwd=tools.ROOT, env=os.environ | {"GOOS": "wasip1", "GOARCH": "wasm"}, check=True)
    return wasm


@pytest.fixture
def compact(maintd, planner):
    maintd.env["XDG_CACHE_HOME"] = str(planner.parent)  # It is compiled once for all tests.
    return lambda t, trick, seed: maintd.run(
        "compact", t.name, "--planner", planner, "-o", f"trick={trick}", "-o", f"seed={seed}"
    )


def try_plans(t, compact, dice, tricks):
    outcomes, merged = Counter(), ENOUGH_MERGED
    t.grow(dice)
    for trick in dice.sample(tricks, len(tricks)):
        if merged >= ENOUGH_MERGED:
            t.grow(dice)
            rows, merged = t.rows(), 0
            assert rows
        seed, files = dice.getrandbits(32), contents(t.folder)

        code, result = compact(t, trick, seed)

        case = (trick, seed, result)
        if committed := bool(result.get("snapshot_ids")):
            merged += max(1, result["files_removed"] - result["files_added"])
            assert code == 0 or (code, trick) == (5, "shreds"), case  # Only its first group shreds.
            assert t.rows() == rows, case
        else:
            assert contents(t.folder) == files, case
        if code != 0:
            assert any(word in result["error"]["message"] for word in REFUSALS), case
        assert (code != 0) if trick in INVALID else (code == 0 or trick in DOUBTFUL), case
        outcomes["committed" if committed else "rejected" if code else "no gain"] += 1
    print(dict(outcomes))
    assert outcomes["committed"] >= len(tricks) / 5, outcomes


def test_a_few_plans_on_a_primary_key_table(spark, maintd, compact):
    dice = random.Random(SEED)
    tricks = ["none", "shreds", "partial-run", "without-newest", *dice.sample(INVALID, 2)]
    try_plans(Paimon(spark, maintd, KEYED), compact, dice, tricks)


@pytest.mark.parametrize("version", [pytest.param(2, marks=pytest.mark.full), 3])
def test_a_plugin_asks_for_deletes_only_groups(spark, maintd, compact, version):
    t, dice, totals = Iceberg(spark, maintd, version, "aupg"), random.Random(SEED), Counter()
    for seed in range(4):
        t.grow(dice)
        rows = t.rows()

        code, result = compact(t, "deletes-only", seed)

        assert code == 0, result
        assert t.rows() == rows
        totals.update({key: result[key] for key in ("delete_tasks", "files_removed")})
    assert totals["delete_tasks"] > 0 and totals["files_removed"] > 0


@pytest.mark.full
@pytest.mark.parametrize(
    ("kind", "trick", "why"),
    [
        ("paimon-append", "deletes-only", "lacks can_compact_deletes"),
        ("iceberg-upserts", "sorted-deletes", "cannot sort"),
    ],
)
def test_a_deletes_only_group_that_cannot_be_carried_out_is_refused(spark, maintd, compact, kind, trick, why):
    make, *settings = TABLES[kind]
    t = make(spark, maintd, *settings)
    t.grow(random.Random(SEED))
    files = contents(t.folder)

    code, result = compact(t, trick, 0)

    assert code == 1 and why in result["error"]["message"], result
    assert contents(t.folder) == files


@pytest.mark.full
@pytest.mark.parametrize("kind", TABLES)
def test_every_trick(spark, maintd, compact, kind):
    make, *settings = TABLES[kind]
    try_plans(make(spark, maintd, *settings), compact, random.Random(SEED + kind), INVALID + DOUBTFUL + VALID)
