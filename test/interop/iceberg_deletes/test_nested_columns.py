"""Defaults in and of nested columns, and nested columns of type unknown."""

import json
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from daemon.helpers import Daemon
from default_rule.watch import look
from iceberg_deletes.helpers import compact

UNKNOWN_PARTS = {
    "l": {"type": "list", "element-id": 1, "element-required": False, "element": "unknown"},
    "m": {"type": "map", "key-id": 1, "key": "string", "value-id": 2, "value-required": False, "value": "unknown"},
    "s": {"type": "struct", "fields": [{"id": 1, "name": "u", "required": False, "type": "unknown"}]},
}


def set_defaults(t, defaults: dict[str, object]) -> None:
    """Edits the newest metadata, as Java neither writes nor reads the default of a nested type. None removes one."""
    path = max(Path(t.location).glob("metadata/v*.metadata.json"), key=lambda path: int(path.name[1:].split(".")[0]))

    def edit(field: dict) -> dict:
        if "id" in field and field.get("name") in defaults:
            field["initial-default"] = defaults[field["name"]]
        return {key: value for key, value in field.items() if (key, value) != ("initial-default", None)}

    path.write_text(json.dumps(json.loads(path.read_text(), object_hook=edit)))
    path.with_name(f".{path.name}.crc").unlink(missing_ok=True)


def test_defaults_of_nested_fields_read_as_in_java(create, changes, api):
    columns = "id INT, m MAP<STRING, STRUCT<a: INT>>, deep ARRAY<ARRAY<STRUCT<a: INT, tags: ARRAY<INT>>>>"
    t = create(f"{columns}, s STRUCT<t: STRUCT<a: INT>>", {"format-version": 3})
    for seed in range(2):
        api.append(t.java, seed, 40)
    t.sql("ALTER TABLE {t} ADD COLUMN added STRUCT<a: INT>")
    for parent in ("m", "deep.element", "s", "s.t", "added"):
        changes.addColumn(t.java, parent, "b", "int", "77")
    t.sql("ALTER TABLE {t} DROP COLUMN s.t.a")  # the only stored field that says where s and t are null
    before = api.read(t.java)

    assert compact(t)["files_added"] == 1

    assert api.read(t.java) == before
    assert before.count(", 77]") > 100


def test_defaults_of_whole_structs_lists_and_maps_are_written(create, changes, maintd):
    t = create("id INT, items ARRAY<STRUCT<a: INT>>", {"format-version": 3})
    t.insert("(1, array(named_struct('a', 1), NULL, named_struct('a', 2)))", "(2, NULL)", *["(3, array())"] * 4)
    t.sql(
        "ALTER TABLE {t} ADD COLUMNS (point STRUCT<y: INT>, grid ARRAY<ARRAY<INT>>, names MAP<STRING, INT>, "
        "none ARRAY<INT>, items.element.tags ARRAY<STRING>)"
    )
    changes.addColumn(t.java, "point", "x", "int", "5")
    t.insert("(4, NULL, NULL, NULL, NULL, NULL)")
    defaults = {"point": {}, "grid": [[1, None], [], None, [2]], "none": [], "tags": ["a", "b"]}
    defaults["names"] = {"keys": ["k", "l"], "values": [1, None]}
    set_defaults(t, defaults)

    maintd.config["rules"] = [{"tables": "*", "options": {"threshold": {"quiet-for": "1ms"}}}]
    daemon = Daemon(maintd)
    assert look(daemon, t.name)["state"] == "healthy"
    daemon.process.kill()

    set_defaults(t, dict.fromkeys(defaults))
    filled = ((None, 5), ((1, None), (), None, (2,)), (("k", 1), ("l", None)), ())
    items = ((1, ("a", "b")), None, (2, ("a", "b")))
    wanted = [(1, items, *filled), (2, None, *filled), *[(3, (), *filled)] * 4, (4, *[None] * 5)]
    assert t.rows() == wanted


@pytest.mark.full
def test_a_default_that_contradicts_its_fields_is_refused(create, changes):
    t = create("id INT", {"format-version": 3})
    t.insert("(1)", "(2)")
    t.sql("ALTER TABLE {t} ADD COLUMN point STRUCT<y: INT>")
    changes.addColumn(t.java, "point", "x", "int", "5")
    set_defaults(t, {"point": {str(t.java.schema().findField("point.x").fieldId()): 6}})
    assert 'initial default of column "point"' in t.refusal()


def test_nested_columns_of_unknown_stay_absent(create, api):
    t = create("id INT, outer STRUCT<a: INT>", {"format-version": 3})
    for seed in range(2):
        api.append(t.java, seed, 20)
    for name, type in UNKNOWN_PARTS.items():
        api.addNestedColumn(t.java, None, name, json.dumps(type))
        api.addNestedColumn(t.java, "outer", name, json.dumps(type))
    before = api.read(t.java)

    assert compact(t)["files_added"] == 1

    assert api.read(t.java) == before


@pytest.mark.full
def test_a_file_that_stores_a_list_of_unknown_is_left_alone(create, api, maintd):
    t = create("id INT", {"format-version": 3})
    t.insert("(1)", "(2)")
    imported = Path(t.location) / "imported.parquet"
    element = pa.field("element", pa.null(), metadata={"PARQUET:field_id": "3"})
    fields = [("id", pa.int32()), ("l", pa.list_(element))]
    schema = pa.schema(pa.field(*field, metadata={"PARQUET:field_id": str(id)}) for id, field in enumerate(fields, 1))
    pq.write_table(pa.table([[3], [[None, None]]], schema=schema), imported)
    api.addNestedColumn(t.java, None, "l", json.dumps(UNKNOWN_PARTS["l"]))
    builder = t.spark.jvm.org.apache.iceberg.DataFiles.builder(t.java.spec()).withPath(str(imported))
    file = builder.withFileSizeInBytes(imported.stat().st_size).withRecordCount(1).build()
    t.java.newAppend().appendFile(file).commit()

    _, result = maintd.run("compact", t.name, "--planner", "binpack", "-o", "min-input-files=2")

    assert "give the part that is unknown a type" in json.dumps(result)
    assert str(imported) in list(api.files(t.java))
