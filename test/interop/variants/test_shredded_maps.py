"""Paimon's shared shredding of maps survives compaction."""

import pytest

from daemon.helpers import Daemon
from default_rule.watch import look
from variants.helpers import Table

ROWS = 30
LAYOUT = "fields.m.map.storage-layout"
WIDTH = "fields.m.map.shared-shredding.max-columns"
POLICY = "fields.m.map.shared-shredding.column-placement-policy"
VALUES = {
    "BIGINT": "IF(k = 2, NULL, id * k)",
    "STRUCT<a: ARRAY<STRING>, d: DECIMAL(20, 2), t: TIMESTAMP>": (
        "IF(k = 2, NULL, named_struct('a', array_repeat('é', CAST(k AS INT)), 'd', id / 4, 't', timestamp_seconds(k)))"
    ),
}


def create(spark, maintd, value: str, options: dict) -> Table:
    """Spark cannot declare keys NOT NULL, so Java's API adds the map."""
    table = Table(spark, maintd, "paimon", "id INT", {key: options[key] for key in options if "fields." not in key})
    paimon = spark.jvm.org.apache.paimon
    spark_type = spark.jvm.org.apache.spark.sql.types.DataType.fromDDL(value)
    types = paimon.types.DataTypes
    map_type = types.MAP(types.STRING().notNull(), paimon.spark.SparkTypeUtils.toPaimonType(spark_type))
    changes = [paimon.schema.SchemaChange.addColumn("m", map_type)]
    changes += [
        paimon.schema.SchemaChange.setOption(key, str(setting))
        for key, setting in ({LAYOUT: "shared-shredding"} | options).items()
        if "fields." in key
    ]
    table.java.schemaManager().commitChanges(changes)
    return table


def insert(table: Table, first: int, value: str) -> None:
    """Rows have up to five entries, out of twenty keys."""
    entries = f"transform(filter(sequence(1, 5), k -> k <= id % 6), k -> struct(concat('é', (id + k) % 4, k), {value}))"
    table.spark.sql(
        f"INSERT INTO {table.name} SELECT CAST(id AS INT), IF(id % 7 = 0, NULL, map_from_entries({entries})) "
        f"FROM range({first}, {first + ROWS}, 1, 1)"
    )


def answers(table: Table) -> list:
    results = [
        table.spark.rows(f"SELECT * FROM {table.name}"),
        table.spark.rows(f"SELECT id, m['é11'], m['é25'], m['absent'] FROM {table.name}"),
        table.spark.rows(f"SELECT id FROM {table.name} WHERE m['é03'] IS NOT NULL"),
        table.spark.rows(f"SELECT id FROM {table.name} WHERE m IS NULL"),
    ]
    assert all(results)
    return results


def columns_in_use(table: Table) -> set[str]:
    [file] = table.files()
    counts = table.footers.values(str(file))
    return {path.split(".")[1] for path, values in counts.items() if path.startswith("m.") and values}


def full(*values):
    return pytest.param(*values, marks=pytest.mark.full)


@pytest.mark.parametrize(
    ("value", "options"),
    [
        ("BIGINT", {WIDTH: 3}),
        full(list(VALUES)[1], {WIDTH: 3, POLICY: "plain", "file.compression": "lz4"}),
        full(
            "BIGINT", {WIDTH: 3, POLICY: "sequential", "file.compression": "none", "deletion-vectors.enabled": "true"}
        ),
        full(list(VALUES)[1], {WIDTH: 3, "primary-key": "id", "bucket": 1, "changelog-producer": "lookup"}),
    ],
)
def test_maps_keep_their_entries_and_their_layout(spark, maintd, value, options):
    table = create(spark, maintd, value, options)
    for n in range(3):
        insert(table, n * (ROWS - 5), VALUES[value])
    if "deletion-vectors.enabled" in options:
        spark.sql(f"DELETE FROM {table.name} WHERE id % 10 = 4")
    before = answers(table)

    table.compact()
    assert answers(table) == before
    assert columns_in_use(table) == {"__field_mapping", "__col_0", "__col_1", "__col_2", "__overflow"}
    assert maintd("check", table.name, "--deep")["damage"] == []
    maintd("analyze", table.name)

    insert(table, 10, VALUES[value])
    before = answers(table)
    table.compact()
    assert answers(table) == before

    insert(table, 100, VALUES[value])
    before = answers(table)
    spark.sql(f"CALL {table.catalog}.sys.compact(table => 'db.t', options => 'compaction.min.file-num=2')")
    assert len(table.files()) == 1
    assert answers(table) == before


@pytest.mark.full
def test_maps_become_plain_once_the_option_is_unset(spark, maintd):
    table = create(spark, maintd, "BIGINT", {})
    for n in range(2):
        insert(table, n * ROWS, VALUES["BIGINT"])
    spark.sql(f"ALTER TABLE {table.name} UNSET TBLPROPERTIES ('{LAYOUT}')")
    before = answers(table)

    table.compact()
    assert answers(table) == before
    assert columns_in_use(table) == {"key_value"}


@pytest.mark.full
def test_the_daemon_keeps_maps_shredded_under_a_default_rule(spark, maintd):
    table = create(spark, maintd, "BIGINT", {})
    for n in range(21):  # So many appends count as a stream, for which the daemon does not wait.
        insert(table, n * ROWS, VALUES["BIGINT"])
    before = answers(table)

    maintd.config["rules"] = [{"tables": "*"}]
    assert look(Daemon(maintd), table.name)["state"] == "healthy"

    assert answers(table) == before
    assert "__col_0" in columns_in_use(table)


@pytest.mark.full
def test_the_values_of_old_maps_are_cast_after_a_type_change(spark, maintd):
    table = create(spark, maintd, "BIGINT", {WIDTH: 3})
    for n in range(2):
        insert(table, n * ROWS, VALUES["BIGINT"])
    paimon = spark.jvm.org.apache.paimon
    path = spark.gateway.new_array(spark.jvm.java.lang.String, 2)
    path[0], path[1] = "m", "value"
    change = paimon.schema.SchemaChange.updateColumnType(path, paimon.types.DataTypes.STRING(), False)
    table.java.schemaManager().commitChanges([change])
    query = f"SELECT * FROM {table.name}"
    before = spark.rows(query)
    assert (1, (("é21", "1"),)) in before

    table.compact()
    assert spark.rows(query) == before
    assert "__col_0" in columns_in_use(table)
