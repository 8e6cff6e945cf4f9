"""How near a simulation of a history comes to really running maintd after each of its commits."""

import random
from statistics import mean

import pytest

from simulate.helpers import Events

FORMATS = ["paimon", "iceberg"]
COMMITS = 40
# The least and most rows of a file, the distinct visitors, and the target size.
SHAPES = {
    "varied": (200, 3000, 20, 256 << 10),
    "equal": (1000, 1000, 20, 256 << 10),
    "tiny": (5, 60, 20, 1 << 20),
    "tiny-equal": (50, 50, 20, 1 << 20),
    "dictionary": (200, 3000, 3000, 512 << 10),
}


def really_run(t, twin, shape, maintain, commits, keys=0):
    """Gives both tables the same commits, and maintains the first. Returns its files after each, and its jobs."""
    least, most, visitors, _ = SHAPES[shape]
    dice, files, jobs = random.Random(1), [0], []
    for seed in range(commits):
        rows = [dice.randint(least, most) for _ in range(2)]
        for table in (t, twin):
            table.commit(seed, rows, visitors, keys)
        done = [job for job in maintain() if job["snapshot_ids"]]
        files.append(files[-1] + len(rows) + sum(job["files_added"] - job["files_removed"] for job in done))
        jobs += done
    assert files[-1] == t.files()
    assert len(jobs) >= 3
    return files[1:], jobs


def errors(run, files, jobs):
    simulated = [point["files"] for point in run["timeline"]]
    assert len(simulated) == len(files)
    pairs = {
        "bytes": (run["bytes_rewritten"], sum(job["bytes_added"] for job in jobs)),
        "mean files": (mean(simulated), mean(files)),
        "most files": (max(simulated), max(files)),
        "commits": (run["commits"], len(jobs)),
    }
    print(pairs, "final files:", (simulated[-1], files[-1]))
    return {name: round(guess / real - 1, 3) for name, (guess, real) in pairs.items()}


def check(t, twin, files, jobs, *flags, within=0.1):
    # The twin has only small files to estimate from; the other has past compactions to leave out.
    results = [table.simulate(*flags) for table in (twin, t)]
    found = [errors(result["runs"][0], files, jobs) for result in results]
    print("errors:", found)
    # Commits are only shown: two partitions that come due a commit apart make two, and else one.
    assert all(abs(each[name]) <= within for each in found for name in ("bytes", "mean files")), found
    one_commit = 2 / max(files) + 0.001
    assert all(abs(each["most files"]) <= max(within, one_commit) for each in found), found
    actual = results[1]["baselines"][1]
    assert set(errors(actual, files, jobs).values()) == {0}
    assert results[0]["baselines"][0]["final_files"] == results[1]["baselines"][0]["final_files"] == twin.files()


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize(
    ("shape", "commits"), [("varied", 14), *(pytest.param(shape, COMMITS, marks=pytest.mark.full) for shape in SHAPES)]
)
def test_compacting_after_each_commit(spark, maintd, format, shape, commits):
    t, twin = (Events(spark, maintd, format, SHAPES[shape][3]) for _ in range(2))
    files, jobs = really_run(t, twin, shape, lambda: [maintd("compact", t.name)], commits)
    # Small files that are all alike do not show what a dictionary costs: see docs/reference/simulate.md.
    check(t, twin, files, jobs, "--policy", "always", within=0.7 if shape == "tiny-equal" else 0.1)


@pytest.mark.full
@pytest.mark.parametrize("format", FORMATS)
def test_a_round_of_the_daemon_after_each_commit(spark, maintd, format):
    t, twin = (Events(spark, maintd, format, SHAPES["varied"][3]) for _ in range(2))
    maintd.config["rules"] = [{"tables": t.name, "jobs": ["compact"], "planner": "sizetiered"}]
    files, jobs = really_run(t, twin, "varied", lambda: [job["result"] for job in maintd("run")["jobs"]], COMMITS)
    # A file that is estimated a little too small stays in a lower tier, and is merged at another time. The last
    # merge alone is a fifth of all bytes.
    check(t, twin, files, jobs, "--planner", "sizetiered", within=0.25)


@pytest.mark.full
def test_upserts_of_random_integer_keys(spark, maintd):
    t, twin = (Events(spark, maintd, "paimon", 256 << 10, {"primary-key": "p,id", "bucket": 1}) for _ in range(2))
    files, jobs = really_run(t, twin, "varied", lambda: [maintd("compact", t.name)], COMMITS, keys=20_000)
    check(t, twin, files, jobs, "--policy", "always")
