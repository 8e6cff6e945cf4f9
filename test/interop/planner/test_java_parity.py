"""binpack gives the plans of Iceberg's own BinPackRewriteFilePlanner, built in and as Wasm."""

import json
import subprocess
from collections import Counter
from pathlib import Path

import pytest

HERE = Path(__file__).parent
SEEDS = 1500


def units_of(case):
    """Maps each partition to its files. Those of older specs share the all-null partition."""
    # Java walks partitions in an order that changes from run to run, and that decides indexes and the file cap.
    walked = sorted(case.get("plan", {}).get("groups", []), key=lambda group: group["index"])
    units = {tuple(group["partition"]): [] for group in walked}
    for file in case["files"]:
        current = file["spec_id"] == case["spec_id"]
        partition = file["partition"] if current else [None] * case["partition_fields"]
        units.setdefault(tuple(partition), []).append(file)
    return units


def request_for(case):
    units, files = [], []
    for partition, members in units_of(case).items():
        values = [{"display": None if value is None else str(value)} for value in partition]
        units.append({"partition": values, "bucket": -1, "first": len(files), "count": len(members)})
        files += members
    return {
        "format": "iceberg",
        "defaults": {"target-file-size-bytes": case["table_target"]} if case["table_target"] else {},
        "options": case["options"],
        "spec_id": case["spec_id"],
        "spec_ids": case["spec_ids"],
        "partition_fields": [{"name": f"p{i}"} for i in range(case["partition_fields"])],
        "units": units,
        "files": files,
    }


def in_oracle_form(plan, case):
    files = [(partition, file["path"]) for partition, members in units_of(case).items() for file in members]
    copied = ["index", "partition_index", "expected_output_files", "split_size", "max_output_size"]
    groups = [
        {key: group[key] for key in copied}
        | {
            "partition": list(files[group["files"][0]][0]),
            "files": [files[index][1] for index in group["files"]],
            "output_spec_id": plan["output_spec_id"],
        }
        for group in plan.get("groups", [])
    ]
    return {"total_group_count": plan.get("total_group_count", 0), "groups": groups}


def situations(case, plan):
    """Names what a case exercises, so that a generator that drifts cannot make the test hollow."""
    if "error" in case:
        return {"invalid options"}
    groups = plan.get("groups", [])
    found = {group["reason"] for group in groups} | {skip["code"] for skip in plan.get("skipped", [])}
    conditions = {
        "old specs": groups and any(file["spec_id"] != case["spec_id"] for file in case["files"]),
        "reordered": any(group["index"] != place for place, group in enumerate(groups, 1)),
        "split partition": any(group["partition_index"] > 1 for group in groups),
    }
    return found | {name for name, holds in conditions.items() if holds}


@pytest.mark.full
def test_plans_equal_those_of_the_java_planner(java, maintd, replay, tmp_path):
    output = java.run(HERE / "PlannerOracle.java", SEEDS)
    cases = [json.loads(line) for line in output.splitlines()]
    assert len(cases) == SEEDS

    requests = "\n".join(json.dumps(request_for(case)) for case in cases)

    for planner in ("binpack", maintd.binpack):
        ran = subprocess.run(
            [replay, planner], input=requests, stdout=subprocess.PIPE, text=True, cwd=tmp_path, check=True
        )
        seen = Counter()
        for case, line in zip(cases, ran.stdout.splitlines(), strict=True):
            plan = json.loads(line)
            where = f"{planner}, seed {case['seed']}, {case['options']}: {case.get('error')} / {plan.get('message')}"
            if "error" in case:
                assert plan.get("error") == "usage", where
            else:
                assert "error" not in plan, where
                assert in_oracle_form(plan, case) == case["plan"], where
            seen.update(situations(case, plan))

        assert SEEDS - seen["invalid options"] >= 1000
        # Six reasons for a group, three skip codes, and the four situations named above.
        assert len(seen) == 13, seen
        assert min(seen.values()) >= 10, seen
