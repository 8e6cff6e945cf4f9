"""Rows whose fields have all been dropped since a file was written."""

import pytest

COLUMNS = {
    "s": ("STRUCT<a: INT>", "s"),
    "deep": ("STRUCT<t: STRUCT<a: INT>>", "deep.t"),
    "beside": ("STRUCT<k: INT, t: STRUCT<a: INT>>", "beside.t"),
    "items": ("ARRAY<STRUCT<a: INT>>", "items.element"),
    "pairs": ("MAP<INT, STRUCT<a: INT>>", "pairs.value"),
}
FULL = "struct({0}), struct(struct({0})), struct(7, struct({0})), array(struct({0}), NULL), map(1, struct({0}))"
HOLLOW = "NULL, struct(NULL), struct(7, NULL), array(), map(1, NULL)"


@pytest.mark.parametrize("options", [{}, {"primary-key": "id", "bucket": 1}], ids=["append", "primary-key"])
def test_a_row_whose_fields_were_all_replaced_reads_the_same(table, options):
    table.create("id INT, " + ", ".join(f"{name} {type}" for name, (type, _) in COLUMNS.items()), options=options)
    table.insert(f"(1, {FULL.format(1)}), (3, {FULL.format(3)})", f"(2, {HOLLOW})")
    for _, path in COLUMNS.values():
        table.alter(f"ADD COLUMN {path}.b INT")
        table.alter(f"DROP COLUMN {path}.a")
    table.insert(f"(3, {FULL.format(4)})")
    before = table.rows()
    assert before[0] == (1, None, None, (7, None), None, None)

    assert table.maintd("compact", table, "--full")["files_removed"] == 3

    assert table.rows() == before
