"""Files whose field ids are partial or foreign, and fields that were dropped."""

import json

import pyarrow as pa
import pyarrow.parquet as pq

MAPPING = [
    {"field-id": 1, "names": ["id"]},
    {"field-id": 2, "names": ["v", "old_v"]},
    {"field-id": 3, "names": ["s"], "fields": [{"field-id": 4, "names": ["element"], "fields": [
        {"field-id": 5, "names": ["a"]},
        {"field-id": 6, "names": ["b"]},
    ]}]},
]  # fmt: skip
COLUMNS = "id INT, v INT, s ARRAY<STRUCT<a: INT, b: INT>>"


def field(name, id, type=None):
    return pa.field(name, type or pa.int32(), metadata=id and {"PARQUET:field_id": str(id)})


def add_file(t, name, row, id=1, v=2, b=6, v_name="v"):
    """Commits a file of one row, with the given field ids, where None is no id."""
    element = field("element", 4, pa.struct([field("a", 5), field("b", b)]))
    schema = pa.schema([field("id", id), field(v_name, v), field("s", 3, pa.list_(element))])
    path = t.maintd.folder / f"{name}.parquet"
    pq.write_table(pa.table([[row], [row], [[{"a": row, "b": row}]]], schema=schema), path)
    java = t.java
    builder = t.spark.jvm.org.apache.iceberg.DataFiles.builder(java.spec()).withPath(str(path))
    java.newAppend().appendFile(builder.withFileSizeInBytes(path.stat().st_size).withRecordCount(1).build()).commit()
    return str(path)


def ambiguous(result):
    return {file for skip in result["skipped"] if skip["code"] == "ambiguous_columns" for file in skip["files"]}


def test_a_file_with_partial_or_foreign_ids_is_skipped_and_the_rest_is_compacted(create, maintd):
    t = create(COLUMNS, {"schema.name-mapping.default": json.dumps(MAPPING)})
    add_file(t, "sound", 1)
    doubtful = {
        add_file(t, "backfilled", 2, v=None),
        add_file(t, "backfilled-by-an-old-name", 3, v=None, v_name="old_v"),
        add_file(t, "backfilled-in-a-list", 4, b=None),
    }
    add_file(t, "with-an-extra-column", 5, v=None, v_name="extra")
    doubtful |= {add_file(t, "foreign", 6, id=101, v=102), add_file(t, "foreign-in-a-list", 7, b=106)}
    t.insert("(8, 8, array())", "(9, 9, array())", "(10, 10, array())")
    before = t.rows()

    maintd.config["rules"] = [{"tables": "*"}]
    [job] = [job for job in maintd("run")["jobs"] if job["job"] == "compact"]

    assert (job["state"], job["files_removed"], job["files_added"]) == ("done", 5, 1)
    assert ambiguous(job["result"]) == doubtful < {path for (path,) in t.files()}
    assert t.rows() == before
    again = t.compact()
    assert (ambiguous(again), again["snapshot_ids"]) == (doubtful, [])

    code, result = maintd.run("analyze", t.name)
    assert code == 4 and "readers disagree" in result["error"]["message"]
    assert not t.java.statisticsFiles()


def test_a_file_whose_columns_were_all_dropped_is_compacted(create):
    t = create("a INT")
    t.insert("(1)", "(2)")
    t.sql("ALTER TABLE {t} ADD COLUMN b INT", "ALTER TABLE {t} DROP COLUMN a", "ALTER TABLE {t} ADD COLUMN a INT")
    t.insert("(3, 3)")
    before = t.rows()

    assert t.compact()["files_removed"] == 3
    assert t.rows() == before


def test_a_struct_whose_fields_were_all_replaced_reads_the_same(create):
    t = create("id INT, s STRUCT<a: INT>, items ARRAY<STRUCT<a: INT>>, pairs MAP<INT, STRUCT<a: INT>>")
    t.insert("(1, struct(1), array(struct(1), NULL), map(1, struct(1)))", "(2, NULL, array(), NULL)")
    for path in "s", "items.element", "pairs.value":
        t.sql(f"ALTER TABLE {{t}} ADD COLUMN {path}.b INT", f"ALTER TABLE {{t}} DROP COLUMN {path}.a")
    before = t.rows()
    assert before[0] == (1, (None,), ((None,), None), ((1, (None,)),))  # Paimon's reader shows nulls instead.

    assert t.compact()["files_added"] == 1
    assert t.rows() == before
