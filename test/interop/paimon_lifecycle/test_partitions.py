"""`expire-partitions`, judged by Paimon's own partition expiry."""

import random
import re

import pytest

from paimon.helpers import Table
from paimon_lifecycle.helpers import ago

TTL = {"partition.expiration-time": "7 d"}
OLD, FRESH = "2020-01-01", "2999-01-01"

# Each has the options, and how dt is spelled. dt1 is an hour.
STYLES = [
    ({}, "%Y-%m-%d"),
    ({"partition.timestamp-pattern": "$dt $dt1", "partition.timestamp-formatter": "yyyyMMdd H"}, "%Y%m%d"),
    ({"partition.expiration-strategy": "update-time"}, "day %j"),
    ({"partition.timestamp-pattern": "$dt $dt1:00:00"}, "%Y-%m-%d"),
]


def seeds(quick, count):
    return [pytest.param(seed, marks=[] if seed < quick else [pytest.mark.full]) for seed in range(count)]


@pytest.mark.parametrize("seed", seeds(2, 12))
def test_drops_what_java_drops(folder, maintd, tmp_path, seed):
    rng = random.Random(seed)
    style, spelling = STYLES[seed % len(STYLES)]
    options = TTL | style | rng.choice([{}, {"partition.expiration-max-num": "3"}])
    options |= rng.choice([{}, {"partition.expiration-batch-size": "2"}])
    options |= rng.choice([{}, {"manifest.merge-min-count": "2", "manifest.delete-file-drop-stats": "true"}])
    keyed = rng.random() < 0.4
    folder.create(["dt", "dt1"], options | ({"primary-key": "id,dt,dt1", "bucket": "1"} if keyed else {}))
    # None is near the limit, which would move between maintd's run and Java's.
    days = [ago(days=n).strftime(spelling) for n in (0, 3, 5, 9, 10, 40, 400)] + ["soon", "2020-1"]
    hours = ["3", "12"]
    if not keyed:
        days, hours = [*days, ""], [*hours, ""]
    folder.write(f"-1|{ago(days=800).strftime(spelling)}|3", hours_ago=900)  # every case drops something
    for commit, hours_ago in enumerate((400, 200, 100)):
        rows = [f"{commit * 10 + n}|{rng.choice(days)}|{rng.choice(hours)}" for n in range(4)]
        folder.write(*rows, overwrite=rng.random() < 0.25, hours_ago=hours_ago)
    twin, rows_before, before = folder.copy(tmp_path / "twin"), folder.read(), folder.contents()

    planned = maintd("expire-partitions", folder, "--dry-run")
    assert folder.contents() == before
    result = maintd("expire-partitions", folder)
    folder.java.expirePartitions(str(twin))

    assert [p["partition"] for p in result["partitions"]] == [p["partition"] for p in planned["partitions"]]
    assert folder.read() == twin.read() != rows_before
    keys = ("id", "commitKind", "totalRecordCount", "deltaRecordCount")
    assert [[s[key] for key in keys] for s in folder.snapshots()] == [
        [s[key] for key in keys] for s in twin.snapshots()
    ]
    head = folder.snapshots()[-1]
    assert f"{head['numFiles']} {head['totalFileSizeInBytes']}" == folder.java.totals(str(twin))
    assert before.keys() <= folder.contents().keys()

    while any(skip["code"] == "max_num" for skip in result["skipped"]):
        result = maintd("expire-partitions", folder)
        folder.java.expirePartitions(str(twin))
    settled = folder.contents()
    assert maintd("expire-partitions", folder)["snapshot_ids"] == []
    assert folder.contents() == settled

    for table in (folder, twin):
        table.write(f"99|{days[-3]}|3", f"98|{days[4]}|3")
        table.java.expireSnapshots(str(table))
    assert folder.read() == twin.read()
    assert len(list(folder.path.rglob("data-*"))) == len(list(twin.path.rglob("data-*")))


FORMATTERS = {
    None: "%Y-%m-%d %H:%M:%S",
    "yyyy-MM-dd": "%Y-%m-%d",
    "yyyyMMdd": "%Y%m%d",
    "yyyyMMddHH": "%Y%m%d%H",
    "yyyyMMddHHmmssSSS": "%Y%m%d%H%M%S123",
    "yyMMdd": "%y%m%d",
    "uuuu/M/d H:m": "%Y/%-m/%-d %-H:%-M",
    "yyyy-MM-dd['T'HH[:mm]]": "%Y-%m-%dT%H:%M",
    "ddMMMyyyy": "%d%b%Y",
    "ddMMyyyy": "%d%m%Y",
    "yyyyDDD": "%Y%j",
    "yyyy-Mdd": "%Y-%-m%d",
    "yyyy-MM": "%Y-%m",
    "yyyyMMdd HH ss": "%Y%m%d %H %S",
    "yyyy年MM月dd日 HH''": "%Y年%m月%d日 %H'",
}


def test_reads_times_as_java_does(folder, maintd):
    rng = random.Random(1)
    values = {
        "2021-02-31",
        "20210231",
        "2021-13-45 25:61:61.5",
        "2021010124",
        "2021-01-01T24:01",
        "2021366",
        "0000-00-00",
    }
    for spelling in FORMATTERS.values():
        for _ in range(60):
            text = ago(days=rng.uniform(10, 9000)).strftime(spelling)
            at, digit = rng.randrange(len(text)), rng.choice("0123456789")
            damaged = [text[:at] + digit + text[at + 1 :], text[:at] + digit + text[at:], text[:at] + text[at + 1 :]]
            values |= {text, rng.choice(damaged), text[: at + 1]}
    values = sorted(value for value in values if not re.search(r"(^|\D)-", value))  # no signed numbers
    folder.create(["dt"], TTL | {"partition.expiration-max-num": "100000"})
    folder.java.name(str(folder), "\n".join(values))
    limit = ago(days=7).strftime("%Y-%m-%d %H:%M:%S")

    for formatter in FORMATTERS:
        if formatter:
            folder.set({"partition.timestamp-formatter": formatter})
        java = dict(zip(values, folder.java.times(formatter, "\n".join(values)).splitlines(), strict=True))
        result = maintd("expire-partitions", folder, "--dry-run", "--time-zone", "UTC")
        ours = {p["partition"]["dt"]: re.search("is (.*), before", p["reason"])[1] for p in result["partitions"]}
        assert ours == {
            value: time for value, time in java.items() if time != "-" and time[:5].count("-") and time < limit
        }, formatter
        assert {s["partition"]["dt"] for s in result["skipped"]} == {
            value for value, time in java.items() if time == "-"
        }, formatter
        assert ours or formatter == "yyyy-MM"


def test_a_branch_expires_alone(folder, maintd):
    folder.create(["dt"], TTL).write(f"1|{OLD}|0", f"2|{FRESH}|0")
    folder.java.createTag(str(folder), "start", 1, 0)
    folder.java.createBranch(str(folder), "b", "start")
    assert maintd("expire-partitions", folder, "--branch", "b")["partitions_dropped"] == 1
    assert folder.read({"branch": "b"}) == [f"2|{FRESH}|0"]
    assert len(folder.read()) == 2


@pytest.mark.full
def test_every_row_of_a_busy_writer_is_either_kept_or_reported(folder, maintd):
    commits, dropped = 60, 0
    folder.create(["dt"], TTL).write(f"-1|{OLD}|0")
    writer = folder.java.keepWriting(str(folder), commits, OLD, FRESH)
    while not writer.isDone():
        code, result = maintd.run("expire-partitions", folder)
        # The writer's rename may replace our snapshot. Nothing is dropped then, though maintd cannot know.
        replaced = code == 6 and "another commit has changed a partition" in result["error"]["message"]
        assert code in (0, 3) or replaced, result
        dropped += sum(partition["record_count"] for partition in result.get("partitions", []))
    writer.get()
    rows = folder.read()
    assert sum(FRESH in row for row in rows) == commits
    assert 0 < dropped == commits + 1 - sum(OLD in row for row in rows)


@pytest.mark.full
@pytest.mark.parametrize(
    "options",
    [
        {"deletion-vectors.enabled": "true"},
        {"primary-key": "id,dt", "bucket": "-1"},
        {"row-tracking.enabled": "true", "data-evolution.enabled": "true"},
    ],
    ids=["deletion vectors", "hash index", "data evolution"],
)
def test_indexes_go_with_their_partition(spark, maintd, options):
    table = Table.planned(spark, maintd).create("id INT, dt STRING", "dt", TTL | options)
    table.insert(", ".join(f"({id}, '{dt}')" for id in range(20) for dt in (OLD, FRESH)))
    if "data-evolution.enabled" not in options:
        spark.sql(f"DELETE FROM {table} WHERE id = 1")
    indexes = f"SELECT partition, file_name FROM {table.system('table_indexes')}"
    before, kept = spark.rows(indexes), table.rows(f"WHERE dt = '{FRESH}'")
    assert any(OLD in partition for partition, _ in before) == ("data-evolution.enabled" not in options)

    assert maintd("expire-partitions", table)["partitions_dropped"] == 1
    assert spark.rows(indexes) == [index for index in before if FRESH in index[0]]
    table.insert(f"(1, '{OLD}')")
    table.expire()
    assert table.rows() == sorted([*kept, (1, OLD)])


@pytest.mark.parametrize("command", ["expire-partitions", "tags"])
def test_iceberg_is_refused(spark, maintd, command):
    catalog = spark.iceberg_catalog()
    spark.sql(f"CREATE TABLE {catalog.table('t')} (id INT) USING iceberg")
    maintd.add_catalog(catalog)
    assert "Iceberg" in maintd(command, catalog.table("t"), expect=4)["error"]["message"]
