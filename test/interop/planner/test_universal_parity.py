"""sizetiered takes the runs that Paimon's UniversalCompaction takes, built in and as Wasm."""

import json
import random
import subprocess
from pathlib import Path

HERE = Path(__file__).parent
OPTIONS = [
    "num-sorted-run.compaction-trigger",
    "compaction.size-ratio",
    "compaction.max-size-amplification-percent",
    "compaction.force-up-level-0",
    "compaction.total-size-threshold",
    "compaction.incremental-size-threshold",
]


def random_case(seed):
    rng = random.Random(seed)
    values = [
        rng.randint(2, 6),
        rng.choice([0, 1, 1, 50]),
        rng.choice([25, 200, 200]),
        rng.random() < 0.2,
        rng.choice([None, None, None, 500]),
        rng.choice([None, None, None, 5000]),
    ]
    levels = [0] * rng.randint(0, 6) + sorted(rng.sample(range(1, 6), rng.randint(1, 5)))
    return values, [(level, rng.randint(1, 10 * 4**level)) for level in levels]


def request_for(values, runs):
    return {
        "format": "paimon",
        "options": {name: str(value) for name, value in zip(OPTIONS, values, strict=True) if value is not None},
        "units": [{"partition": [], "bucket": 0, "kind": 2, "max_level": 5, "first": 0, "count": len(runs)}],
        "files": [{"level": level, "size": size} for level, size in runs],
    }


def test_picks_equal_those_of_the_java_picker(spark, maintd, replay):
    cases = [random_case(seed) for seed in range(500)]
    lines = [" ".join([*map(str, values), *(f"{level}:{size}" for level, size in runs)]) for values, runs in cases]
    expected = spark.load(HERE / "UniversalOracle.java").settle("\n".join(lines)).splitlines()
    assert {answer.split()[1] for answer in expected} == set("012345")

    requests = "\n".join(json.dumps(request_for(*case)) for case in cases)
    for planner in ("sizetiered", maintd.plugin("sizetiered")):
        output = subprocess.check_output([replay, planner], input=requests, text=True, cwd=replay.parent)
        for line, answer, plan in zip(lines, expected, map(json.loads, output.splitlines()), strict=True):
            assert "error" not in plan, line
            group = plan.get("groups", [{"files": []}])[0]
            assert f"{len(group['files'])} {group.get('output_level', 0)}" == answer, line
