"""Row lineage, initial defaults and the types of format version 3."""

from iceberg_deletes.helpers import compact, merge_on_read, rows_with_lineage


def test_row_lineage_survives_repeated_sorted_and_deleting_rewrites(create):
    t = create("id INT, v STRING", merge_on_read(3))
    t.insert("(1, 'a'), (2, 'a'), (3, 'a')", "(4, 'a'), (5, 'a')")
    for id, flags in [(1, []), (3, ["--sort", "id desc"]), (4, ["-o", "use-starting-sequence-number=false"])]:
        t.sql(f"UPDATE {{t}} SET v = 'b' WHERE id = {id}")
        t.insert(f"({10 + id}, 'c')")
        before = rows_with_lineage(t)

        assert compact(t, *flags)["files_added"] == 1

        assert rows_with_lineage(t) == before
    assert [row[2] for row in before[:5]] == [0, 1, 2, 3, 4]
    t.insert("(99, 'd')")
    assert len({row[2] for row in rows_with_lineage(t)}) == 9


def test_the_first_commit_after_an_upgrade_gives_every_row_an_id(create):
    t = create("id INT, p INT PARTITIONED BY p", merge_on_read(2))
    t.insert("(1, 0), (2, 0), (8, 1), (9, 1)", "(3, 0)")
    t.sql("DELETE FROM {t} WHERE id = 2", "ALTER TABLE {t} SET TBLPROPERTIES ('format-version' = '3')")

    assert compact(t)["files_removed"] == 2

    t.insert("(4, 0)")
    before = rows_with_lineage(t)
    assert [row[0] for row in before] == [1, 3, 4, 8, 9]
    assert len({row[2] for row in before} - {None}) == 5
    compact(t, rewrite_all="true")
    assert rows_with_lineage(t) == before


def test_ids_that_rows_were_given_meanwhile_are_not_lost(create):
    t = create("id INT")
    t.insert("(1)", "(2)")
    planned = t.snapshot
    t.sql("ALTER TABLE {t} SET TBLPROPERTIES ('format-version' = '3')")
    t.insert("(3)")

    assert "given the rows ids" in t.refusal("--snapshot", planned, expect=3)


DEFAULTS = {
    "boolean": "true",
    "int": "-7",
    "long": "9007199254740993",
    "float": "0.1",
    "double": "1.0E-10",
    "decimal(20, 2)": '"-14.20"',
    "date": '"1969-12-31"',
    "time": '"22:31:08.123456"',
    "timestamp": '"2017-11-16T22:31:08.123456"',
    "timestamptz": '"2017-11-16T22:31:08+00:00"',
    "timestamp_ns": '"2017-11-16T22:31:08.123456789"',
    "string": '"null \\"é\\""',
    "uuid": '"f79c3e09-677c-4bbd-a479-3f349cb785e7"',
    "fixed[2]": '"00FF"',
    "binary": '"0A0B"',
}


def test_initial_defaults_are_written_at_any_depth(create, changes, api):
    t = create("id INT, s STRUCT<a: INT>, l ARRAY<STRUCT<a: INT>>", {"format-version": 3})
    t.insert("(1, named_struct('a', 1), array(named_struct('a', 1), NULL))", "(2, NULL, NULL)")
    for n, (type, default) in enumerate(DEFAULTS.items()):
        changes.addColumn(t.java, None, f"c{n}", type, default)
    changes.addColumn(t.java, "s", "b", "string", '"inner"')
    changes.addColumn(t.java, "l", "b", "int", "5")
    before = api.read(t.java)

    assert compact(t)["files_added"] == 1

    assert api.read(t.java) == before
    assert '[1, [1, "inner"], [[1, 5], null], true, -7, 9007199254740993' in before


def test_nanoseconds_and_unknown_columns_survive_and_partition_rows(create, changes, api):
    t = create("id BIGINT", {"format-version": 3})
    for name, type in [("at", "timestamp_ns"), ("zoned", "timestamptz_ns"), ("nothing", "unknown")]:
        changes.addColumn(t.java, None, name, type, None)
    changes.play(t.java, 1, "aaa")
    api.partitionBy(t.java, "at", "day")
    api.partitionBy(t.java, "zoned", "bucket[2]")
    before = api.read(t.java)

    assert compact(t)["files_removed"] == 3

    assert api.read(t.java) == before
    changes.audit(t.java)


def test_variants_survive(create):
    t = create("id INT, v VARIANT", {"format-version": 3})
    t.insert("""(1, parse_json('{"a": [1, 2.5, "x"]}')), (2, NULL)""", "(3, parse_json('null'))")
    query = f"SELECT id, to_json(v), v IS NULL FROM {t.name}"
    before = t.spark.rows(query)

    assert compact(t)["files_added"] == 1
    assert t.spark.rows(query) == before
