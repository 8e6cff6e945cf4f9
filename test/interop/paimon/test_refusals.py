"""What maintd cannot compact it still inspects, names, and leaves as it was."""

import pytest

REFUSED = {
    "incremental clustering": {"clustering.incremental": "true", "clustering.columns": "id"},
    "metadata.iceberg.storage=rest-catalog": {"metadata.iceberg.storage": "rest-catalog"},
    "file.format=avro": {"file.format": "avro"},
}


@pytest.mark.parametrize("feature", REFUSED)
def test_a_refused_table_is_untouched(table, feature):
    table.create("id INT, v INT", options=REFUSED[feature])
    table.insert("(1, 1), (2, 2)", "(3, 3)")
    before, sizes = table.contents(), [size for (size,) in table.files("file_size_in_bytes")]

    assert feature in table.compact(expect=4)["error"]["message"]

    health = table.maintd("inspect", table)
    assert (health["num_files"], health["total_file_size_in_bytes"]) == (len(sizes), sum(sizes))
    assert table.contents() == before


def test_deletion_vectors_that_the_schema_does_not_mention_are_refused(table):
    table.create("id INT")
    table.insert("(1), (2)", "(3)")
    schema = table.folder / "schema" / "schema-0"
    plain = schema.read_text()
    schema.write_text(plain.replace('"write-only"', '"deletion-vectors.enabled" : "true", "write-only"'))
    table.spark.sql(f"DELETE FROM {table} WHERE id = 1")
    schema.write_text(plain)
    before = table.contents()

    assert "deletion vectors" in table.compact(expect=4)["error"]["message"]
    assert "deletion vectors" in table.compact("--snapshot", 2, expect=4)["error"]["message"]
    assert table.contents() == before


def test_a_partition_dropped_since_the_plan_stays_empty(table):
    table.create("id INT, p INT", "p")
    table.insert("(1, 0), (2, 1)", "(3, 0)")
    table.alter("DROP PARTITION (p = 0)")
    before = table.contents()

    table.compact("--snapshot", 2, expect=3)

    assert table.contents() == before
    assert table.rows() == [(2, 1)]
