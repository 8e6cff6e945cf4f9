"""`tags`, judged by Paimon's own automatic tags."""

import json
import os
import random

import pytest

from paimon_lifecycle.helpers import Folder, ago

COMMITS = 12
MINUTE = 60_000
# Each has the options, and a period's length in minutes.
PERIODS = [
    ({}, 1440),
    ({"tag.creation-period": "hourly"}, 60),
    ({"tag.creation-period": "two-hours"}, 120),
    ({"tag.creation-period-duration": "50 min"}, 50),
]
CHOICES = {
    "tag.period-formatter": ["with_dashes", "without_dashes", "without_dashes_and_spaces"],
    "tag.creation-delay": ["10 min", "2400000"],
    "tag.automatic-completion": ["true"],
    "tag.num-retained-max": ["1", "3"],
    "tag.default-time-retained": ["3 d", "86400500 ms"],
    "tag.create-success-file": ["true"],
    "sink.process-time-zone": ["America/Los_Angeles", "GMT+05:30"],
    "sink.watermark-time-zone": ["Europe/Berlin", "-08:00"],
}


@pytest.fixture(scope="module")
def history(lifecycle, tmp_path_factory) -> Folder:
    """Snapshot n has the one row n."""
    table = Folder(lifecycle, tmp_path_factory.mktemp("history") / "t").create([], {})
    for id in range(1, COMMITS + 1):
        table.write(f"{id}||", overwrite=True)
    return table


def show_only(table: Folder, snapshots: list[dict]) -> None:
    for path in table.path.glob("snapshot/*"):
        path.unlink()
    for snapshot in snapshots:
        (table.path / f"snapshot/snapshot-{snapshot['id']}").write_text(json.dumps(snapshot))


def success_files(table: Folder) -> list[str]:
    return sorted(path.name for path in table.path.glob("tag/tag-success-file/*"))


@pytest.mark.parametrize(
    "seed", [pytest.param(seed, marks=[] if seed < 4 else [pytest.mark.full]) for seed in range(32)]
)
def test_tags_what_java_tags(history, maintd, tmp_path, seed):
    rng = random.Random(seed)
    period, minutes = PERIODS[seed // 2 % len(PERIODS)]
    options = period | {"tag.automatic-creation": ["process-time", "watermark"][seed % 2]}
    options |= {key: rng.choice(values) for key, values in CHOICES.items() if rng.random() < 0.5}
    # Shortly before the clocks change in America or in Europe.
    time = rng.choice([1710064800, 1730624400, 1729990800]) * 1000 - 3 * minutes * MINUTE
    snapshots = history.snapshots()
    for snapshot in snapshots:
        time += rng.choice([0, 10, minutes // 2, minutes, 3 * minutes]) * MINUTE
        watermark = rng.choice([None, -(2**63)]) if snapshot["id"] < 3 else time - 7 * minutes * MINUTE
        snapshot |= {"timeMillis": time, "watermark": watermark}
    ours, twin = history.copy(tmp_path / "ours"), history.copy(tmp_path / "twin")
    ours.set(options)
    twin.set(options)

    for end in (rng.randrange(1, COMMITS), COMMITS):
        show_only(ours, snapshots[:end])
        show_only(twin, snapshots[:end])
        before = ours.contents()
        planned = maintd("tags", ours, "--dry-run")
        assert ours.contents() == before
        result = maintd("tags", ours)
        twin.java.tag(str(twin))
        assert ours.tags() == twin.tags(), options
        assert success_files(ours) == success_files(twin)
        assert (result["created"], result["deleted"]) == (planned["created"], planned["deleted"])

    settled = ours.contents()
    maintd("tags", ours)
    ours.java.tag(str(ours))
    assert ours.contents() == settled
    ours.java.expireSnapshots(str(ours))
    name, id, _ = ours.tags()[0].split("|")
    assert ours.read({"scan.tag-name": name}) == [f"{id}||"]


def backdate(table: Folder, name: str, hours: int, zone_hours: int = 0) -> None:
    """Makes a tag look as if a JVM in some time zone had created it a while ago."""
    table.edit(f"tag/tag-{name}", tagCreateTime=list(ago(hours=hours - zone_hours).timetuple()[:5]))
    os.utime(table.path / f"tag/tag-{name}", (ago(hours=hours).timestamp(),) * 2)


def test_an_expired_tag_frees_what_java_frees_and_can_be_restored(history, maintd, tmp_path):
    ours = history.copy(tmp_path / "ours")
    for name, id, retained in [("over", 2, 3), ("shared", 3, 3), ("forever", 3, 0), ("young", 4, 9)]:
        ours.java.createTag(str(ours), name, id, retained)
        if retained:
            backdate(ours, name, 5)
    ours.java.expireSnapshots(str(ours))
    twin, before, tags = ours.copy(tmp_path / "twin"), ours.contents(), ours.tags()

    planned = maintd("tags", ours, "--dry-run")
    assert ours.contents() == before
    result = maintd("tags", ours)
    twin.java.tag(str(twin))
    assert [tag["name"] for tag in result["deleted"]] == ["over", "shared"]
    gone = before.keys() - ours.contents().keys()
    assert gone == before.keys() - twin.contents().keys()
    assert {file["path"] for file in planned["files"]} == {str(ours.path / path) for path in gone}
    assert ours.read({"scan.tag-name": "forever"}) == ["3||"]
    assert maintd("tags", ours)["run_id"] is None

    maintd("restore", ours, "--run", result["run_id"])
    assert ours.tags() == tags
    assert ours.read({"scan.tag-name": "over"}) == ["2||"]


@pytest.mark.parametrize("zone_hours", [-12, 14])
def test_a_tag_lives_as_long_whatever_zone_created_it(history, maintd, tmp_path, zone_hours):
    table = history.copy(tmp_path / "t")
    for name, hours in [("young", 2), ("old", 4)]:
        table.java.createTag(str(table), name, 1, 3)
        backdate(table, name, hours, zone_hours)
    assert [tag["name"] for tag in maintd("tags", table)["deleted"]] == ["old"]


def test_a_branch_keeps_its_origin_and_has_tags_of_its_own(history, maintd, tmp_path):
    table = history.copy(tmp_path / "t")
    table.set({"tag.automatic-creation": "process-time"})
    table.java.createTag(str(table), "origin", 2, 1)
    table.java.createBranch(str(table), "b", "origin")
    backdate(table, "origin", 5)

    [created] = maintd("tags", table, "--branch", "b")["created"]
    assert (table.path / f"branch/branch-b/tag/tag-{created['name']}").exists()
    assert len(table.tags()) == 1
    assert [skip["code"] for skip in maintd("tags", table)["skipped"]] == ["branch_origin"]
    table.java.expireSnapshots(str(table))
    assert table.read({"branch": "b"}) == ["2||"]
