"""A managed catalog's table is never changed through its folder."""

import json
import shutil
from pathlib import Path

import pytest

from iceberg.helpers import contents
from paimon.helpers import Table

MARK = "_maintd-catalog.json"
JOBS = [
    ("compact", "-o", "min-input-files=2"),
    ("compact-manifests",),
    ("analyze",),
    ("expire", "--retain-last", "1", "--older-than", "0s"),
    ("orphans", "--older-than", "0s", "--force"),
    ("tags",),
]


def managed(spark, maintd, serve, registered=False) -> tuple[Table, Path]:
    table, _ = serve()
    if registered:
        source = Table.planned(spark, maintd).create("id INT")
        catalog = spark.session.sessionState().catalogManager().catalog(table.catalog.name).paimonCatalog()
        catalog.registerTable(spark.jvm.org.apache.paimon.catalog.Identifier.create("db", "t"), str(source.folder))
        del maintd.config["catalogs"][source.catalog.name]
    else:
        table.create("id INT")
    table.insert("(1)", "(2)", "(3)")
    return table, Path(spark.paimon_table(str(table)).location().toUri().getPath())


@pytest.mark.parametrize("registered", [False, True])
def test_a_managed_table_that_is_named_by_its_folder_is_refused(spark, maintd, serve, registered):
    table, folder = managed(spark, maintd, serve, registered)
    configured, maintd.config["catalogs"] = maintd.config["catalogs"], {}

    for marked in (True, False):  # The catalog's version 1 left no mark.
        if not marked:
            (folder / MARK).unlink()
        before = contents(folder)
        for job, *flags in JOBS:
            assert "managed catalog" in maintd(job, folder, *flags, expect=4)["error"]["message"]
        assert contents(folder) == before
    assert maintd("inspect", folder)["table"] == str(folder)

    # Nor does a filesystem catalog over the same warehouse make it the daemon's.
    maintd.config["catalogs"] = {"files": {"format": "paimon", "warehouse": str(folder.parent.parent)}}
    maintd.config["rules"] = [{"tables": "*", "jobs": ["expire"], "options": {"expire": {"retain-last": 1}}}]
    assert "managed catalog" in str(maintd.run("run")[1])
    assert contents(folder) == before

    maintd.config["catalogs"] = configured
    assert maintd("compact", folder, "-o", "min-input-files=2")["files_removed"] == 3
    table.insert("(4)")
    assert table.rows() == [(1,), (2,), (3,), (4,)]


def test_a_dropped_tables_folder_is_its_own_again(spark, maintd, serve):
    table, folder = managed(spark, maintd, serve)
    spark.sql(f"DROP TABLE {table}")

    assert maintd("compact", folder, "-o", "min-input-files=2")["files_removed"] == 3
    assert spark.session.read().format("paimon").load(str(folder)).count() == 3


def test_check_starts_from_the_catalogs_head(spark, maintd, serve):
    table, folder = managed(spark, maintd, serve)
    configured, maintd.config["catalogs"] = maintd.config["catalogs"], {}
    (folder / MARK).write_text(json.dumps({"version": 1, "released": True}))
    maintd("compact", folder, "-o", "min-input-files=2")
    maintd("expire", folder, "--retain-last", "1", "--older-than", "0s")
    shutil.rmtree(folder / "_maintd-trash")
    maintd.config["catalogs"] = configured

    codes = {damage["code"] for damage in maintd("check", table, expect=7)["damage"]}
    assert codes == {"missing_file", "bypassed_catalog"}
    before = contents(folder)
    maintd("orphans", table, "--older-than", "0s", "--force", expect=1)
    assert contents(folder) == before
