"""What is not implemented is refused by name, with the table untouched."""

import shutil
from pathlib import Path

from iceberg.helpers import contents


def test_an_unsupported_table_can_still_be_inspected(create, maintd):
    t = create("id INT", {"write.format.default": "orc"})
    t.insert("(1), (2)", "(3)", "(4)")

    assert "write.format.default" in t.refusal()

    health = maintd("inspect", t.name)
    assert [(health["num_files"], health["total_file_size_in_bytes"])] == t.files("count(*), sum(file_size_in_bytes)")


def test_files_that_are_not_parquet_are_left_alone(create):
    t = create("id INT", {"write.format.default": "avro"})
    t.insert("(1)")
    t.sql("ALTER TABLE {t} UNSET TBLPROPERTIES ('write.format.default')")
    t.insert("(2)", "(3)")

    result = t.compact()

    assert [skip["code"] for skip in result["skipped"]] == ["file_format"]
    assert t.files("file_format") == [("AVRO",), ("PARQUET",)]
    assert t.rows() == [(1,), (2,), (3,)]


def test_a_catalogs_table_is_written_only_through_its_catalog(create, maintd):
    t = create("id INT", type="jdbc")
    t.insert("(1)", "(2)")
    t.name, catalogs, maintd.config["catalogs"] = t.location, maintd.config["catalogs"], {}

    assert "version-hint.text" in t.refusal()
    assert maintd("inspect", t.location)["num_files"] == 2
    assert "only the table's catalog knows" in maintd.stderr

    maintd.config["catalogs"] = catalogs
    assert t.compact()["snapshot_ids"] == [
        str(t.spark.iceberg_table(t.catalog.table("t")).currentSnapshot().snapshotId())
    ]


def test_a_copy_of_a_tables_folder_is_not_written_to(create, tmp_path):
    t = create("id INT")
    t.insert("(1)", "(2)")
    t.name = shutil.copytree(t.location, tmp_path / "copy")
    before = contents(t.name)

    assert "copied or moved" in t.refusal()
    assert contents(t.name) == before


def test_a_missing_data_file_is_left_out(create):
    t = create("id INT")
    t.insert("(1)", "(2)", "(3)")
    missing = Path(t.files()[1][0])
    missing.unlink()

    result = t.maintd("compact", t.name, "-o", "min-input-files=2")

    [skip] = result["skipped"]
    assert (skip["code"], Path(skip["files"][0]).name) == ("missing_file", missing.name)
    assert (result["files_removed"], result["files_added"]) == (2, 1)
