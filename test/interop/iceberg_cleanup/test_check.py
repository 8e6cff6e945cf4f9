"""check and --drop-missing on tables that Java wrote."""

import pytest

from iceberg.helpers import contents
from iceberg_cleanup.helpers import local
from iceberg_deletes.helpers import merge_on_read

full = pytest.mark.full


def damage(t):
    return {(found["code"], local(found["path"])) for found in t.maintd("check", t.name, expect=7)["damage"]}


def file_of(t, id):
    return local(t.spark.value(f"SELECT _file FROM {t.name} WHERE id = {id}"))


@pytest.mark.parametrize(("type", "version"), [("hadoop", 1), pytest.param("rest", 3, marks=full)])
def test_java_reads_and_writes_once_missing_files_and_manifests_are_dropped(create, changes, maintd, type, version):
    t = create({"format-version": version}, type=type)
    t.append(1, 2, 3)
    java = t.java
    data, manifest = file_of(t, 1), local(java.currentSnapshot().allManifests(java.io())[0].path())
    data.unlink()
    manifest.unlink()
    assert damage(t) == {("missing_file", data), ("missing_file", manifest)}

    assert maintd.run("check", t.name, "--drop-missing")[1]["rows_dropped"] == 2
    t.append(4)
    assert t.ids() == [2, 4]
    changes.audit(t.java)
    t.expire_to_one()
    assert maintd("check", t.name, "--deep")["damage"] == []


@full
@pytest.mark.parametrize("version", [2, 3])
def test_a_delete_file_is_dropped_only_with_its_data(create, changes, maintd, version):
    t = create(merge_on_read(version))
    t.sql(*(f"INSERT INTO {{t}} SELECT /*+ COALESCE(1) */ * FROM range({n}, {n + 3})" for n in (0, 10)))
    t.sql("DELETE FROM {t} WHERE id = 1")
    data, deletes = file_of(t, 0), local(t.spark.value(f"SELECT file_path FROM {t.name}.delete_files"))
    t.sql("DELETE FROM {t} WHERE id = 11")
    deletes.unlink()
    before = contents(t.folder)
    assert "rows would come back" in maintd("check", t.name, "--drop-missing", expect=4)["error"]["message"]
    assert contents(t.folder) == before

    data.unlink()
    assert maintd.run("check", t.name, "--drop-missing")[1]["rows_dropped"] == 2
    assert t.ids() == [10, 12]
    changes.audit(t.java)
    assert changes.dangling(t.java) == 0


@full
def test_a_file_that_java_added_twice_and_one_cut_short_are_found(create):
    t = create()
    t.append(1)
    java = t.java
    first = java.currentSnapshot().addedDataFiles(java.io()).iterator().next()
    t.append(2)
    short = file_of(t, 2)
    t.java.newFastAppend().appendFile(first).commit()
    short.write_bytes(short.read_bytes()[:-1])
    assert damage(t) == {("duplicate_entry", local(first.location())), ("wrong_size", short)}
