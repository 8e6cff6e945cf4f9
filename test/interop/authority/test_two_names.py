"""Clean-up keeps what a table's other names and copies need."""

import shutil

import pytest

from iceberg_cleanup.helpers import paths
from paimon_cleanup.helpers import codes

RULE = {"tables": "*.db.t", "jobs": ["expire", "orphans"]}
EAGER = {"retain-last": 1, "older-than": "0s"}


def register(t, catalog) -> str:
    t.spark.sql(f"CALL {catalog}.system.register_table(table => 'db.twin', metadata_file => '{t.metadata_file}')")
    return catalog.table("twin")


def rows_by_snapshot(t, name) -> str:
    return t.upkeep.rowsBySnapshot(t.spark.iceberg_table(name))


@pytest.mark.parametrize("commits", [1, 101])
@pytest.mark.parametrize("configured", [True, False], ids=["in the catalog", "in a catalog that maintd lacks"])
def test_a_second_name_that_has_committed_keeps_its_files(create, spark, configured, commits):
    t = create(type="jdbc")
    t.append(1)
    twin = register(t, t.catalog if configured else spark.iceberg_catalog(type="jdbc"))
    t.upkeep.append(spark.iceberg_table(twin), 1000, {})
    t.append(*range(2, 2 + commits))
    stray, history = t.stray(), rows_by_snapshot(t, twin)

    swept = t.orphans()
    assert stray in paths(swept)
    assert "unknown_history" in codes(swept["skipped"])
    t.merge()
    assert t.expire_to_one()["snapshots_expired"] == 1 + commits
    for _ in range(2):  # The first sweep must not take the evidence.
        t.orphans()

    assert rows_by_snapshot(t, twin) == history
    assert spark.rows(f"SELECT id FROM {twin}") == [(1,), (1000,)]
    assert t.ids() == list(range(1, 2 + commits))


@pytest.mark.parametrize("type", ["jdbc", "rest"])
def test_the_daemon_keeps_the_files_of_a_second_name_until_it_is_dropped(create, spark, maintd, type):
    t = create(type=type)
    t.append(1, 2)
    twin = register(t, t.catalog)
    shared = {path for path in t.stored() if path.suffix == ".parquet"}
    t.merge()
    t.age()
    maintd.config["rules"] = [RULE | {"options": {"expire": EAGER}}]

    assert [job["job"] for job in maintd("run")["jobs"]].count("expire") == 1
    assert len(t.history()) == 1
    assert codes(t.orphans()["skipped"]) == ["shared_files"]
    assert spark.rows(f"SELECT id FROM {twin}") == [(1,), (2,)]

    spark.sql(f"DROP TABLE {twin}")
    assert shared <= paths(t.orphans())
    assert t.ids() == [1, 2]


def test_a_table_that_keeps_its_data_in_anothers_folder_keeps_it(create, spark):
    t = create(type="jdbc")
    t.append(1)
    guest = t.catalog.table("guest")
    spark.sql(f"CREATE TABLE {guest} (id BIGINT) USING iceberg TBLPROPERTIES ('write.data.path' = '{t.folder}/data')")
    spark.sql(f"INSERT INTO {guest} VALUES (2)")
    stray = t.stray()

    assert paths(t.orphans()) == {stray}
    assert spark.rows(f"SELECT id FROM {guest}") == [(2,)]


@pytest.fixture
def external(table, tmp_path):
    """A Paimon table with three files under an external path."""
    root = tmp_path / "external"
    options = {"data-file.external-paths": root.as_uri(), "data-file.external-paths.strategy": "round-robin"}
    table.create("id INT", options=options).insert("(1)", "(2)", "(3)")
    assert len(list(root.rglob("*.parquet"))) == 3
    return root


@pytest.mark.parametrize("in_catalog", [False, True], ids=["by its folder", "in the catalog"])
def test_cleaning_a_copy_leaves_the_external_files_of_the_original(table, external, maintd, tmp_path, in_catalog):
    copy = table.folder.with_name("copy") if in_catalog else tmp_path / "copy"
    shutil.copytree(table.folder, copy)
    if not in_catalog:
        maintd.config["catalogs"] = {}
    maintd("compact", copy, "-o", "min-input-files=2")

    expired = maintd("expire", copy, "--retain-last", "1", "--older-than", "0s")
    swept = maintd("orphans", copy, "--older-than", "0s", "--force", "--shared-roots")

    assert expired["snapshots_expired"] == 3
    assert codes(expired["skipped"]) == codes(swept["skipped"]) == ["shared_files" if in_catalog else "external_path"]
    assert table.rows() == [(1,), (2,), (3,)]
    assert table.spark.session.read().format("paimon").load(str(copy)).collectAsList().size() == 3


def test_external_files_go_when_no_other_table_has_them(table, external, spark, maintd):
    other = table.catalog.table("other")
    options = f"'data-file.external-paths' = '{external.as_uri()}', 'data-file.external-paths.strategy' = 'round-robin'"
    spark.sql(f"CREATE TABLE {other} (id INT) USING paimon TBLPROPERTIES ({options})")
    spark.sql(f"INSERT INTO {other} VALUES (9)")
    table.compact()
    maintd.config["rules"] = [RULE | {"jobs": ["expire"], "options": {"expire": EAGER}}]

    maintd("run")
    table.sweep("--shared-roots")

    assert len(list(external.glob("bucket-0/*.parquet"))) == 2
    assert (table.rows(), spark.rows(f"SELECT * FROM {other}")) == ([(1,), (2,), (3,)], [(9,)])
