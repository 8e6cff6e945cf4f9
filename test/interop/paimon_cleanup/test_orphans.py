"""What a sweep for orphans leaves in a table that Java wrote."""

import shutil

import pytest

from paimon_cleanup.helpers import CleanedTable


def test_only_the_stray_files_go(table, spark, maintd):
    table.define({"primary-key": "id,p", "bucket": "-1", "manifest.sidecar.enabled": "true"})
    table.insert("(1, 1, 0)")
    spark.sql(f"ANALYZE TABLE {table} COMPUTE STATISTICS")
    table.java.createTag("t")
    nested = CleanedTable.planned(spark, maintd, table.folder / "p=9").define()
    nested.append(7)
    for name in ("README", "p=0/_SUCCESS", "p=0/bucket-0/x.managed.blob"):
        (table.folder / name).write_text("not ours to judge")
    before = table.contents()
    strays = {table.folder / name for name in ("p=0/bucket-0/stray.parquet", "snapshot/.snapshot-9.x.tmp", "index/x")}
    for path in strays:
        path.write_text("stray")

    assert {file["path"] for file in table.sweep("--no-trash")["files"]} == set(map(str, strays))

    assert table.contents().items() >= before.items()
    assert not any(path.exists() for path in strays)
    assert (table.ids(), nested.ids()) == ([1], [7])


@pytest.mark.full
@pytest.mark.parametrize("spelling", ["file:{}", "file://{}/", "file:{}//sub"])
def test_a_live_file_survives_however_its_path_is_spelled(table, tmp_path, spelling):
    external = {"data-file.external-paths": spelling.format(tmp_path / "external")}
    table.create("id INT, p STRING", "p", external | {"data-file.external-paths.strategy": "round-robin"})
    table.insert("(1, 'a:b%3A c')")
    [live] = (tmp_path / "external").rglob("*.parquet")
    stray = shutil.copy(live, live.with_name("stray.parquet"))

    assert table.sweep()["files"] == []
    assert len(table.sweep("--shared-roots")["files"]) == 1

    assert not stray.exists() and table.ids() == [1]


@pytest.mark.full
def test_blob_files_live_as_long_as_their_rows(table):
    table.create(
        "id INT, picture BINARY",
        options={"row-tracking.enabled": "true", "data-evolution.enabled": "true", "blob-field": "picture"},
    )
    table.insert("(1, X'01')")
    table.spark.sql(f"INSERT OVERWRITE {table} VALUES (2, X'02')")
    assert len(list(table.folder.rglob("*.blob"))) == 2

    table.retain(1, "--no-trash")

    assert table.sweep()["files"] == []
    assert len(list(table.folder.rglob("*.blob"))) == 1
    assert table.rows() == [(2, b"\x02")]


@pytest.mark.full
def test_a_branch_with_a_slash_in_its_name_is_refused(table):
    table.define().append(1)
    table.java.createBranch("feature/x")
    branch = table.java.switchToBranch("feature/x")
    assert branch.schemaManager().latest().isPresent()

    assert "feature/x" in table.sweep(expect=4)["error"]["message"]
