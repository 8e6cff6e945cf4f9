import os
import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

UNKNOWN = (-1, -1, -1, -1)
THREE_ROWS = {"recordCount": 3, "fileCount": 1, "fileSizeInBytes": 9, "lastFileCreationTime": 9_000_000}
NULL = "__DEFAULT_PARTITION__"


def values(partitions):
    return [partition["dt"] for partition in partitions]


def skipped(result):
    return {skip["code"]: skip["files"] for skip in result["skipped"]}


def test_each_mode_does_its_half(t, maintd):
    t.create()
    t.put({"dt=01/a": 1, "dt=a%2Fb/a": 1, "dt=old/a": 1, "_temporary/dt=9/a": 1, "stray/a": 1})
    t.register("old", "gone")
    dry = maintd("repair", t.name, "--mode", "sync", "--dry-run")
    assert (values(dry["added"]), values(dry["dropped"])) == (["01", "a/b"], ["gone"])
    assert set(t.figures()) == {"old", "gone"}

    assert maintd("repair", t.direct, "--mode", "drop", "--collect-statistics")["added"] == []
    assert {dt: f[:3] for dt, f in t.figures().items()} == {"old": (-1, 1, 1)}
    t.register("gone")
    assert maintd("repair", t.name)["dropped"] == []
    assert set(t.figures()) == {"01", "a/b", "old", "gone"}
    assert t.figures()["01"] == UNKNOWN
    assert "sync" in maintd("repair", t.name, "--mode", "both", expect=2)["error"]["message"]


def test_statistics_are_set_for_old_and_new_partitions(t, maintd):
    t.create(options={"format-table.repair.collect-statistics": "true"})
    t.put({"dt=1/a": 1, "dt=1/deep/b": 2, "dt=1/_temporary/c": 4, "dt=1/.a.crc": 8, "dt=2/_SUCCESS": 1})
    os.utime(t.folder / "dt=1/a", (1000, 1000))
    os.utime(t.folder / "dt=1/deep/b", (2000, 2000))
    stale = {"recordCount": 7, "fileCount": 9, "fileSizeInBytes": 9, "lastFileCreationTime": 9_000_000}
    t.register("1", "gone", partitionStatistics=[{"spec": {"dt": dt}, **stale} for dt in ("1", "gone")])
    assert maintd("repair", t.name, "--collect-statistics=false", "--dry-run")["measured"] == []
    assert maintd("repair", t.name)["reported"] == 2
    assert t.figures() == {"1": (7, 2, 3, 2_000_000), "2": (0, 0, 0, -1), "gone": (7, 9, 9, 9_000_000)}
    assert maintd("repair", t.direct)["reported"] == 0


def test_an_emptied_partition_has_no_rows(t, maintd):
    t.create()
    t.put({"dt=1/_SUCCESS": 1})
    t.register("1", partitionStatistics=[{"spec": {"dt": "1"}, **THREE_ROWS}])
    assert maintd("repair", t.name, "--collect-statistics")["reported"] == 1
    assert t.figures()["1"][:3] == (0, 0, 0)
    assert maintd("repair", t.name, "--collect-statistics")["reported"] == 0


def test_an_emptied_partition_has_no_rows_where_it_has_no_directory(on_s3, bucket, maintd):
    t = on_s3
    t.create()
    t.register("1", partitionStatistics=[{"spec": {"dt": "1"}, **THREE_ROWS}])
    with bucket.filesystem.open_output_stream(f"{t.call()['path'].split('://')[1]}/dt=2/a") as file:
        file.write(b"x")
    maintd("repair", t.name, "--collect-statistics")
    assert {dt: figures[:3] for dt, figures in t.figures().items()} == {"1": (0, 0, 0), "2": (-1, 1, 1)}


def test_load_refuses_a_value_that_does_not_suit_its_key(t, maintd, tmp_path):
    t.create(key_type="INT")
    (tmp_path / "in").mkdir()
    pq.write_table(pa.table({"v": ["a"]}), tmp_path / "in/a.parquet")
    load = ("load", t.name, "--from", tmp_path / "in", "--partitions")
    assert "int" in maintd(*load, "dt=x", expect=2)["error"]["message"]
    assert t.figures() == {}
    maintd(*load, "dt=07")
    assert set(t.figures()) == {"07"}


def test_figures_reach_their_partitions_across_batches(t, maintd):
    t.create()
    t.put({f"dt={i}/a": i for i in range(1100)})
    assert len(maintd("repair", t.name, "--collect-statistics")["added"]) == 1100
    assert {dt: f[2] for dt, f in t.figures().items()} == {str(i): i for i in range(1100)}


def test_a_failed_listing_or_a_missing_root_changes_nothing(t, maintd):
    t.create()
    t.put({"dt=1/a": 1, "dt=2/a": 1})
    t.register("gone")
    (t.folder / "dt=2/volume").symlink_to(t.folder / "not-mounted")
    for parallelism in (1, 8):
        flags = ["--mode", "sync", "--collect-statistics", "--parallelism", parallelism]
        assert "link to nowhere" in maintd("repair", t.name, *flags, expect=1)["error"]["message"]
    shutil.rmtree(t.folder)
    assert "does not exist" in maintd("repair", t.name, "--mode", "sync", expect=1)["error"]["message"]
    assert t.figures() == {"gone": UNKNOWN}


def test_a_value_only_null_partition_survives_a_sync(t, maintd):
    t.create(options={"format-table.partition-path-only-value": "true"})
    t.put({"a/f": 1, f"{NULL}/f": 1, "_temporary/f": 1})
    assert values(maintd("repair", t.name)["added"]) == [None, "a"]
    assert maintd("repair", t.name, "--mode", "sync")["dropped"] == []
    assert set(t.figures()) == {"a", NULL}


def test_a_custom_location_is_read_but_neither_dropped_nor_measured(t, maintd, tmp_path):
    t.create()
    t.put({"dt=1/a": 1})
    (tmp_path / "away").mkdir()
    (tmp_path / "away/f").write_text("x")
    t.register("away", partitionOptions=[{"path": f"file:{tmp_path}/away"}])
    for command in (["repair", t.name, "--mode", "sync", "--collect-statistics"], ["analyze", t.name]):
        assert "custom_location" in skipped(maintd(*command))
        assert t.figures()["away"] == UNKNOWN
    t.register("gone")
    result = maintd("splits", t.direct)
    assert [s["files"] for s in result["splits"] if s["partition"] == {"dt": "away"}] == [[f"file:{tmp_path}/away/f"]]
    assert values(result["missing"]) == ["gone"]
    assert "has no directory" in maintd.stderr


def test_analyze_counts_rows_and_reports_a_bad_footer(t, maintd):
    t.create()
    t.put({"dt=1/_SUCCESS": 0, "dt=2/broken": 100, "dt=unregistered/a": 1})
    for name, rows in {"dt=1/a": 3, "dt=1/b": 4, "dt=2/a": 5}.items():
        pq.write_table(pa.table({"v": ["x"] * rows}), t.folder / name, row_group_size=2)
    t.register("1", "2", "gone")
    result = maintd("analyze", t.name)
    assert [m["record_count"] for m in result["measured"]] == [7, None, 0]
    assert [file.split("/")[-1] for file in skipped(result)["unreadable_footer"]] == ["broken"]
    assert {dt: f[:2] for dt, f in t.figures().items()} == {"1": (7, 2), "2": (-1, 2), "gone": (0, 0)}
    assert t.figures()["gone"] == (0, 0, 0, -1)
    assert maintd("analyze", t.name)["reported"] == 0


@pytest.mark.parametrize("database", ["sqlite"], indirect=True)
def test_other_jobs_and_other_tables_are_refused_by_name(t, maintd):
    t.create(options={"metastore.partitioned-table": "false"})
    assert "metastore.partitioned-table" in maintd("repair", t.name, expect=4)["error"]["message"]
    for command in ("compact", "snapshots"):
        assert "format-table" in maintd(command, t.name, expect=4)["error"]["message"]


@pytest.mark.parametrize("database", ["sqlite"], indirect=True)
def test_an_external_table_without_partitions_has_splits(t, maintd, tmp_path):
    (tmp_path / "outside").mkdir()
    t.create(keys=(), options={"path": str(tmp_path / "outside"), "metastore.partitioned-table": "false"})
    assert maintd("splits", t.name)["splits"] == []
    t.put({"b": 1, "a/deep": 2, "_SUCCESS": 0})
    (split,) = maintd("splits", t.name)["splits"]
    assert (split["partition"], [file.split("/outside/")[1] for file in split["files"]]) == ({}, ["a/deep", "b"])


@pytest.mark.parametrize("database", ["sqlite"], indirect=True)
def test_results_are_printed_for_people(t, maintd):
    def printed(*args):
        process = maintd.start(*args)
        process.wait()
        return process.stdout

    t.create()
    t.put({"dt=a%1Bb/f": 2048})
    t.register("gone")
    dry = printed("repair", t.name, "--mode", "sync", "--dry-run")
    assert "would add 1 partition, would drop 1" in dry and "- dt=gone" in dry and "\x1b" not in dry
    assert "updated the figures of 1" in printed("repair", t.name, "--collect-statistics")
    assert "2 KiB" in printed("splits", t.name)
    assert "rows are unknown" in printed("analyze", t.name)
