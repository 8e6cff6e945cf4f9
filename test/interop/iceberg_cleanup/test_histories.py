"""Seeded histories, with Java as the judge of what stays and what goes."""

import copy
import functools
import json
import random
import time

import pytest

from harness.states import States
from iceberg_cleanup.helpers import COLUMNS, local

HOUR = 3_600_000
full = pytest.mark.full
MORE_CASES = [(2, 1, "hadoop"), (3, 2, "jdbc"), (4, 3, "rest"), (5, 2, "rest")]
CASES = [(1, 3, "hadoop"), *(pytest.param(*case, marks=full) for case in MORE_CASES)]


@pytest.mark.parametrize(("seed", "version", "type"), CASES)
def test_what_is_retained_reads_the_same_and_nothing_else_is_left(create, changes, maintd, seed, version, type):
    dice = random.Random(seed)
    states, other = States(maintd, first=seed + 1), create()
    other.append(1, 2, 3)
    states.learn_another_table(other.name)
    t = create({"format-version": version, "write.metadata.previous-versions-max": 4}, definition=COLUMNS, type=type)
    for _ in range(2):
        if not t.java.currentSnapshot() or t.java.currentSnapshot().summary()["total-data-files"] == "0":
            t.upkeep.play(t.java, seed, "AA")
        for step in dice.sample([*"AOTBRSMUX", *("appe" if version > 1 else ""), "compact", "analyze"], k=11):
            if step == "compact":
                t.merge()
            elif step == "analyze":
                maintd("analyze", t.name)
            else:
                (t.upkeep if step.isupper() else changes).play(t.java, dice.randrange(10**6), step)
        head = t.snapshot
        t.merge()
        t.stray()
        before, refs = t.history(), t.refs()
        assert before[t.snapshot] == before[head]
        keep = dice.randint(1, 3)
        doomed = {s.snapshotId() for s in t.java.expireSnapshots().retainLast(keep).expireOlderThan(2**62).apply()}
        needed = t.reachable()

        expire = functools.partial(maintd, "expire", t.name, "--retain-last", keep, "--older-than", "0s")
        assert states.expire(expire)["snapshots_expired"] == len(doomed) > 0
        assert {path for path in (needed - t.reachable()) & t.stored() if path.suffix != ".json"} == set()
        t.orphans()
        assert t.stored() == t.reachable()
        assert t.history() == {id: rows for id, rows in before.items() if id not in doomed}
        assert t.refs() == refs
        assert maintd("check", t.name, "--deep")["damage"] == []


def reshape(metadata, dice):
    """Gives the snapshots new parents, times, refs and retention. No age is within minutes of a limit."""

    def limits(*keys):
        chosen = [key for key in keys if dice.random() < 0.4]
        return {key: dice.randint(1, 4) if key.startswith("min") else dice.randint(1, 150) * HOUR for key in chosen}

    snapshots, now = metadata["snapshots"], int(time.time() * 1000)
    ages = sorted(dice.sample(range(160), len(snapshots)), reverse=True)
    for i, snapshot in enumerate(snapshots):
        skew = dice.choice([0, 0, 0, 0, 40])
        snapshot["timestamp-ms"] = now - (ages[i] + skew) * HOUR - HOUR // 2
        if i:
            snapshot["parent-snapshot-id"] = snapshots[max(0, i - dice.choice([1, 1, 1, 2, 4]))]["snapshot-id"]
    ids = [snapshot["snapshot-id"] for snapshot in snapshots]
    branch = ("min-snapshots-to-keep", "max-snapshot-age-ms", "max-ref-age-ms")
    head = metadata["current-snapshot-id"] = dice.choice(ids[-3:])
    metadata["refs"] = {"main": {"type": "branch", "snapshot-id": head, **limits(*branch)}}
    for n in range(dice.randint(0, 4)):
        kind, keys = dice.choice([("branch", branch), ("tag", branch[2:])])
        metadata["refs"][f"r{n}"] = {"type": kind, "snapshot-id": dice.choice(ids), **limits(*keys)}
    metadata["properties"] |= {f"history.expire.{key}": str(value) for key, value in limits(*branch).items()}
    log = [*ids[: ids.index(head)], head]
    metadata["snapshot-log"] = [
        {"timestamp-ms": now - (len(log) - i) * HOUR, "snapshot-id": id} for i, id in enumerate(log)
    ]


def outcome(file):
    metadata = json.loads(file.read_text())
    lists = ("snapshots", "statistics", "partition-statistics")
    by_id = {key: {item["snapshot-id"]: item for item in metadata.get(key, [])} for key in lists}
    return by_id | {
        key: metadata[key] for key in ("refs", "snapshot-log", "current-snapshot-id", "last-sequence-number")
    }


@pytest.mark.parametrize("seeds", [range(4), pytest.param(range(4, 40), marks=full)])
def test_expiry_leaves_the_metadata_that_java_leaves_and_restore_undoes_it(create, maintd, seeds):
    t = create()
    for id in range(4):
        t.append(*range(3 * id, 3 * id + 3))
        maintd("analyze", t.name)
    file = local(t.metadata_file)
    original, version = json.loads(file.read_text()), int(file.name[1:].split(".")[0])

    def start_from(metadata):
        for path in [*file.parent.glob(".*.crc"), *(file.with_name(f"v{version + n}.metadata.json") for n in (1, 2))]:
            path.unlink(missing_ok=True)
        file.write_text(json.dumps(metadata))
        file.with_name("version-hint.text").write_text(str(version))

    expired = 0
    for seed in seeds:
        dice, metadata = random.Random(seed), copy.deepcopy(original)
        reshape(metadata, dice)
        start_from(metadata)
        before, java, flags = outcome(file), t.java.expireSnapshots().cleanExpiredFiles(False), []
        if dice.random() < 0.4:
            flags += ["--retain-last", str(count := dice.randint(1, 5))]
            java.retainLast(count)
        if dice.random() < 0.4:
            flags += ["--older-than", f"{(hours := dice.randint(0, 150))}h"]
            java.expireOlderThan(int(time.time() * 1000) - hours * HOUR)
        java.commit()
        expected = outcome(local(t.metadata_file))

        start_from(metadata)
        run = maintd("expire", t.name, *flags)
        assert outcome(local(t.metadata_file)) == expected, seed
        if expected != before:
            t.restore(run)
            assert outcome(local(t.metadata_file)) == before, seed
        expired += run["snapshots_expired"]
    assert expired > len(seeds)
