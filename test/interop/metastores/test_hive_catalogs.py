"""A Hive 3 metastore holds several catalogs, which may each have a table of one name."""

import uuid

import pytest

from harness import java, tools

pytestmark = pytest.mark.full


@pytest.fixture(scope="module")
def hive3(tmp_path_factory):
    """The URIs of one metastore, by the catalog that is the default there."""
    folder = tmp_path_factory.mktemp("hive3")
    with java.start(tools.INTEROP / "jvm/hive3/Metastore3.java", [folder / "warehouse"], folder, "hive3") as process:
        ports = process.wait_for_line("ports ").split()[1:]
        yield {name: f"thrift://127.0.0.1:{port}" for name, port in zip(("hive", "spark"), ports, strict=True)}


@pytest.mark.parametrize("format", ["iceberg", "paimon"])
def test_the_named_catalog_is_maintained_and_the_default_one_is_left_alone(spark, maintd, hive3, format):
    database = f"d_{uuid.uuid4().hex[:8]}"
    catalogs = {name: spark.served_catalog(format, "hive", uri, {}) for name, uri in hive3.items()}
    for name, catalog in catalogs.items():
        spark.sql(f"CREATE NAMESPACE {catalog}.{database}")
        spark.sql(f"CREATE TABLE {catalog}.{database}.t (owner STRING) USING {format}")
        for _ in range(5):
            spark.sql(f"INSERT INTO {catalog}.{database}.t VALUES ('{name}')")
    spark.sql(f"CREATE TABLE {catalogs['hive']}.{database}.only_in_hive (id INT) USING {format}")

    def file_count(name: str) -> int:
        files = "t.files" if format == "iceberg" else "`t$files`"
        return spark.value(f"SELECT count(*) FROM {catalogs[name]}.{database}.{files}")

    named = catalogs["spark"]
    maintd.add_catalog(named, uri=hive3["hive"], properties={"metastore.catalog.default": "spark"})
    maintd.config["rules"] = [{"tables": "*"}]

    assert [table["table"] for table in maintd("tables")["tables"]] == ["t"]
    maintd("run")

    assert (file_count("spark"), file_count("hive")) == (1, 5)
    spark.sql(f"INSERT INTO {named}.{database}.t VALUES ('spark')")
    assert spark.rows(f"SELECT * FROM {named}.{database}.t") == [("spark",)] * 6
    assert spark.rows(f"SELECT * FROM {catalogs['hive']}.{database}.t") == [("hive",)] * 5


def test_a_metastore_without_catalogs_is_refused(maintd, metastore):
    properties = {"metastore.catalog.default": "spark"}
    maintd.config["catalogs"]["lake"] = {
        "format": "iceberg",
        "type": "hive",
        "uri": metastore,
        "properties": properties,
    }

    assert "older than Hive 3" in maintd("compact", "lake.db.t", expect=2)["error"]["message"]
