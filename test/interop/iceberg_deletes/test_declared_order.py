"""A table's sort order, which every compaction keeps. PyArrow reads the files that maintd wrote."""

from pathlib import Path

import pyarrow.parquet as pq
import pytest

from iceberg_deletes.helpers import compact, deletes, merge_on_read, rows_with_lineage


def paths(t):
    return [Path(path.removeprefix("file:")) for (path,) in t.files()]


def stored(t, *columns):
    """The rows of each file, as it stores them."""
    tables = (pq.ParquetFile(path).read(columns=list(columns)) for path in paths(t))
    return [list(zip(*table.to_pydict().values(), strict=True)) for table in tables]


def check_one_sorted_run(t, files, expected):
    place = {row: n for n, row in enumerate(expected)}
    assert [row for rows in sorted(files, key=lambda rows: place[rows[0]]) for row in rows] == expected
    assert set(t.files("sort_order_id")) == {(t.java.sortOrder().orderId(),)}


def run_default_rule(t):
    """Returns the results of the compactions that committed."""
    t.maintd.config["rules"] = [{"tables": "*"}]
    jobs = t.maintd("run")["jobs"]
    return [job["result"] for job in jobs if job["job"] == "compact" and job["state"] == "done"]


def test_a_default_rule_sorts_overlapping_files_as_spark_would(create):
    t = create("id BIGINT, name STRING, score DOUBLE, noise STRING", {"write.target-file-size-bytes": 256 << 10})
    t.sql("ALTER TABLE {t} WRITE LOCALLY ORDERED BY name DESC NULLS FIRST, score, bucket(8, id), id")
    order = f"name DESC NULLS FIRST, score, {t.catalog}.system.bucket(8, id), id"

    def insert(commits):
        name = "IF(id % 31 = 0, NULL, concat('longer than a truncated bound ', id % 7))"
        score = "CASE id % 5 WHEN 0 THEN double('NaN') WHEN 1 THEN NULL ELSE id % 3 - 1.5 END"
        for commit in commits:
            rows = f"range({commit}, 24000, 16, 1)"
            t.sql(f"INSERT INTO {{t}} SELECT id, {name}, {score}, sha2(string(id), 256) FROM {rows}")

    insert(range(12))
    before = t.rows()
    [group] = t.maintd("plan", t.name)["groups"]
    assert group["sorted_by"] == "name desc nulls first, score, bucket[8](id), id"

    [result] = run_default_rule(t)

    assert result["files_removed"] == 12
    assert result["files_added"] > 1
    assert t.rows() == before
    check_one_sorted_run(t, stored(t, "id"), t.spark.sql(f"SELECT id FROM {t.name} ORDER BY {order}"))
    assert run_default_rule(t) == []

    insert([12])
    t.sql("DELETE FROM {t} WHERE id = 1")
    assert t.spark.value(f"SELECT count(*) FROM {t.name}") == len(before) + 1500 - 1
    t.check_totals()


def lookup_bytes(t, id):
    """The size of the row groups whose bounds hold an id."""
    footers = [pq.read_metadata(path) for path in paths(t)]
    groups = [footer.row_group(n) for footer in footers for n in range(footer.num_row_groups)]
    return sum(
        group.column(n).total_compressed_size
        for group in groups
        for n in range(group.num_columns)
        if group.column(0).statistics.min <= id <= group.column(0).statistics.max
    )


def test_files_that_do_not_overlap_are_copied_in_key_order_and_lookups_read_no_more(create):
    t = create("id BIGINT, noise STRING")
    t.sql("ALTER TABLE {t} WRITE LOCALLY ORDERED BY id")
    for n in (3, 0, 9, 5, 1, 7, 4, 8, 2, 6):
        t.sql(f"INSERT INTO {{t}} SELECT id, sha2(string(id), 256) FROM range({n * 20000}, {n * 20000 + 20000}, 1, 1)")
    lookups = {id: lookup_bytes(t, id) for id in range(7, 200000, 30000)}
    inputs = [path.read_bytes() for path in paths(t)]

    [result] = run_default_rule(t)

    assert (result["files_removed"], result["files_added"]) == (10, 1)
    check_one_sorted_run(t, stored(t, "id"), [(id,) for id in range(200000)])
    output = paths(t)[0].read_bytes()
    for content in inputs:
        assert content[len(content) // 2 :][:1000] in output, "a compressed page was not copied"
    for id, before in lookups.items():
        assert 0 < lookup_bytes(t, id) <= before
        assert [row[0] for row in t.rows(f"WHERE id = {id}")] == [id]


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize(
    "commits",
    [[(4, 5, 6), (1, 2, 3), (7, 8, 9)], [(1, 4, 7), (3, 6, 9), (2, 5, 8)]],
    ids=["apart", "overlapping"],
)
def test_deletes_and_lineage_follow_the_rows_into_their_order(create, api, changes, version, commits):
    t = create("id INT", merge_on_read(version))
    t.sql("ALTER TABLE {t} WRITE LOCALLY ORDERED BY id DESC")
    t.insert(*(", ".join(f"({id})" for id in ids) for ids in commits))
    t.sql("DELETE FROM {t} WHERE id = 5")
    api.deleteWhereId(t.java, 9, 0, [])
    planned = t.snapshot
    t.sql("DELETE FROM {t} WHERE id IN (1, 7)")
    before = rows_with_lineage(t)

    compact(t, "--snapshot", planned)

    check_one_sorted_run(t, stored(t, "id"), [(8,), (7,), (6,), (4,), (3,), (2,), (1,)])
    assert rows_with_lineage(t) == before
    assert deletes(t, "record_count") == [(2,)]
    changes.audit(t.java)


def test_files_from_before_the_order_its_column_and_the_spec_are_sorted(create, changes):
    t = create("id INT, p STRING")
    t.insert("(4, 'a'), (1, 'b'), (2, 'a')")
    t.sql("ALTER TABLE {t} ADD COLUMN rank INT", "ALTER TABLE {t} ALTER COLUMN id TYPE BIGINT")
    t.insert("(3, 'a', 1), (5, 'b', 2), (6, 'b', 1)")
    t.sql("ALTER TABLE {t} ADD PARTITION FIELD p", "ALTER TABLE {t} WRITE ORDERED BY rank NULLS LAST, id")

    compact(t)

    assert sorted(stored(t, "p", "id")) == [[("a", 3), ("a", 2), ("a", 4)], [("b", 6), ("b", 5), ("b", 1)]]
    assert set(t.files("sort_order_id")) == {(t.java.sortOrder().orderId(),)}
    changes.audit(t.java)
