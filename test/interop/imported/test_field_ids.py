"""Iceberg numbers the columns of a file that has no field ids, unless the table has a name mapping."""

import pyarrow as pa
import pytest

from imported.tables import Imported


def ints(*values) -> pa.Array:
    return pa.array(values, pa.int32())


def test_columns_are_matched_by_position(spark, maintd):
    table = Imported(spark, maintd, "iceberg", "a INT, dropped INT, b INT, tags ARRAY<INT>, names MAP<STRING, INT>")
    tags = pa.array([[1, None], []], pa.list_(pa.int32()))
    names = pa.array([[("k", 1)], None], pa.map_(pa.string(), pa.int32()))
    table.write(pa.table({"b": ints(1, 2), "x": ints(3, 4), "a": ints(5, None), "y": tags, "z": names}))
    table.write(pa.table({"only": ints(7)}))
    spark.sql(f"INSERT INTO {table.name} VALUES (8, 0, 9, array(), map())")
    for change in ("DROP COLUMN dropped", "ADD COLUMN added INT", "ALTER COLUMN b FIRST", "ALTER COLUMN a TYPE BIGINT"):
        spark.sql(f"ALTER TABLE {table.name} {change}")
    columns = "a, b, tags, names, added"
    want = [
        (1, 5, (1, None), (("k", 1),), None),
        (2, None, (), None, None),
        (7, None, None, None, None),
        (8, 9, (), (), None),
    ]
    assert table.rows(columns) == want
    generic = table.generic_values("b")

    assert table.compact()["files_removed"] == 3

    assert table.rows(columns) == want
    assert table.generic_values("b") == generic == ["5", "9", "null", "null"]
    table.assert_true_metrics(["a", "b"])


@pytest.mark.full
def test_a_struct_waits_for_a_name_mapping(spark, maintd):
    """Java shows null for it, so a rewrite would lose values that a mapping brings to light."""
    table = Imported(spark, maintd, "iceberg", "id INT, point STRUCT<x: INT>")
    for id in range(2):
        table.write(pa.table({"id": ints(id), "point": pa.StructArray.from_arrays([ints(5)], ["x"])}))
    assert table.rows() == [(0, None), (1, None)]

    result = table.compact()

    assert result["files_removed"] == 0
    assert "schema.name-mapping.default" in str(result["skipped"])

    table.map_names()
    assert table.compact()["files_removed"] == 2
    assert table.rows() == [(0, (5,)), (1, (5,))]
