"""Files that look unreferenced and are not."""

import pytest

from iceberg.helpers import contents
from iceberg_cleanup.helpers import local, paths

JOB, OPERATOR = "a" * 32, "b" * 32


def test_a_tag_whose_manifest_cannot_be_read_keeps_its_file(create):
    t = create()
    t.append(1)
    java = t.java
    java.manageSnapshots().createTag("a", t.snapshot).commit()
    manifest = local(java.currentSnapshot().allManifests(java.io())[0].path())
    t.append(2)
    t.sql("INSERT OVERWRITE {t} VALUES (3)")
    files, whole = t.stored(), manifest.read_bytes()
    manifest.write_bytes(whole[:-20])

    assert manifest.name in t.expire_to_one(expect=1)["error"]["message"]
    assert manifest.name in t.orphans(expect=1)["error"]["message"]
    assert files <= t.stored()
    manifest.write_bytes(whole)
    t.expire_to_one()
    assert (t.ids("VERSION AS OF 'a'"), t.ids()) == ([1], [3])


def test_of_old_statistics_a_hint_and_a_stray_file_only_the_stray_goes(create):
    t = create(definition="id BIGINT, p INT PARTITIONED BY p")
    t.insert("(1, 1)")
    t.call("compute_table_stats")
    t.call("compute_partition_stats")
    assert (len(t.java.statisticsFiles()), len(t.java.partitionStatisticsFiles())) == (1, 1)
    before, stray = t.stored(), t.stray()

    assert paths(t.orphans()) == {stray}
    assert t.stored() == before
    assert (t.folder / "metadata/version-hint.text").exists()


def test_flinks_last_commit_and_its_pending_manifest_survive(create):
    t = create()
    for id in (1, 2):
        t.append(
            id, **{"flink.job-id": JOB, "flink.operator-id": OPERATOR, "flink.max-committed-checkpoint-id": str(id)}
        )
    last = t.snapshot
    pending = t.upkeep.prepare(t.java, 4, f"{JOB}-{OPERATOR}-00000-0-3-00003.avro")
    t.append(3)
    t.merge()

    result = t.expire_to_one()
    assert (result["snapshots_expired"], [skip["code"] for skip in result["skipped"]]) == (1, ["streaming_writer"])
    assert paths(t.orphans()) == set()
    assert last in list(t.spark.jvm.org.apache.iceberg.util.SnapshotUtil.currentAncestorIds(t.java))
    t.upkeep.commitPrepared(t.java, pending)
    assert t.ids() == [1, 2, 3, 4]
    assert t.expire_to_one("--writer-grace", "0s")["snapshots_expired"] == 3


@pytest.mark.full
def test_a_table_that_is_written_as_s3a_and_listed_as_s3_keeps_its_files(create, maintd, bucket):
    t = create(definition="id BIGINT, p STRING PARTITIONED BY p", type="jdbc", on=bucket)
    home = t.location.split("://")[1]
    t.sql(f"ALTER TABLE {{t}} SET TBLPROPERTIES ('write.data.path' = 's3a://{home}/data')")
    t.insert("(1, 'a:b')", "(2, 'a:b')")
    assert all(path.startswith("s3a://") and "%3A" in path for (path,) in t.files())
    t.sql(f"ALTER TABLE {{t}} SET LOCATION 's3://{home}'")
    before = set(bucket.keys())
    with bucket.filesystem.open_output_stream(f"{home}/data/stray.parquet") as stream:
        stream.write(b"stray")

    result = maintd("orphans", t.name, "--older-than", "0s", "--force")
    assert [file["path"] for file in result["files"]] == [f"s3://{home}/data/stray.parquet"]
    assert before <= set(bucket.keys())
    t.merge()
    history = t.history()
    run = t.expire_to_one()
    assert (run["snapshots_expired"], t.ids()) == (2, [1, 2])
    assert len([key for key in bucket.keys() if key.endswith(".parquet") and "_maintd-trash" not in key]) == 1
    t.restore(run)
    assert t.history() == history


@pytest.mark.full
def test_a_nested_table_and_a_second_one_in_the_same_folder_are_left_alone(create, spark):
    t = create(type="jdbc")
    t.append(1)

    def another(name, location):
        spark.sql(f"CREATE TABLE {t.catalog.table(name)} (id BIGINT) USING iceberg LOCATION '{location}'")
        t.upkeep.append(spark.iceberg_table(t.catalog.table(name)), 2, {})

    another("inner", t.folder / "data/inner")
    stray = t.stray()
    assert paths(t.orphans()) == {stray}
    another("twin", t.folder)
    assert paths(t.orphans()) == paths(t.orphans("--shared-roots")) == set()
    assert "another table has the same folder" in t.maintd.stderr
    assert [spark.rows(f"SELECT * FROM {t.catalog.table(name)}") for name in ("inner", "twin")] == [[(2,)], [(2,)]]


@pytest.mark.full
def test_folders_outside_the_table_are_swept_only_on_request(create):
    t = create(type="jdbc")
    data, metadata = t.folder.with_name("data"), t.folder.with_name("meta")
    t.sql(
        f"ALTER TABLE {{t}} SET TBLPROPERTIES ('write.data.path' = '{data}', 'write.metadata.path' = '{metadata}',"
        " 'write.object-storage.enabled' = 'true')"
    )
    t.append(1, 2)
    t.merge()
    strays = {t.stray(data / "0101/stray.parquet"), t.stray(metadata / "stray.avro")}
    assert paths(t.orphans()) == set()
    assert t.expire_to_one()["snapshots_expired"] == 2
    assert paths(t.orphans("--shared-roots")) == strays
    left = {path for path in t.folder.parent.rglob("*") if path.is_file() and path.suffix != ".crc"}
    assert {path for path in left if "_maintd-trash" not in path.parts} == t.reachable()
    assert t.ids() == [1, 2]


@pytest.mark.full
def test_gc_enabled_false_forbids_both(create):
    t = create({"gc.enabled": "false"})
    t.append(1, 2)
    t.stray()
    before = contents(t.folder)
    for result in (t.expire_to_one(expect=4), t.orphans(expect=4)):
        assert "gc.enabled" in result["error"]["message"]
    assert contents(t.folder) == before


@pytest.mark.full
def test_a_staged_snapshot_can_be_published_after_a_clean_up(create, maintd):
    t = create()
    t.upkeep.play(t.java, 1, "AAS")
    [staged] = set(t.history()) - {t.snapshot, t.java.currentSnapshot().parentId()}
    maintd("expire", t.name, "--retain-last", "1")
    assert paths(t.orphans()) == set()
    t.java.manageSnapshots().cherrypick(staged).commit()
    assert len(t.ids()) == 3


@pytest.mark.parametrize("type", ["hadoop", "jdbc", "rest"])
def test_commits_leave_the_metadata_files_that_java_would(create, maintd, type):
    properties = {"write.metadata.delete-after-commit.enabled": "true", "write.metadata.previous-versions-max": 2}
    t = create(properties, type=type)
    t.append(1, 2, 3)
    t.merge()
    options = {"expire": {"retain-last": 1, "older-than": "0s"}}
    maintd.config["rules"] = [{"tables": "*", "jobs": ["expire"], "options": options}]
    maintd("run")

    assert len(t.history()) == 1
    assert t.stored() == t.reachable()
    assert sum(path.name.endswith(".metadata.json") for path in t.stored()) == 3
    t.append(4)
    assert t.ids() == [1, 2, 3, 4]
