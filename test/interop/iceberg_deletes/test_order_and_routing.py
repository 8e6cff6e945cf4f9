"""Sorted outputs, and rows that move to another partition spec."""

import pytest

from iceberg_deletes.helpers import compact

SHUFFLED = "(SELECT int(id * 7919 % 4096) AS n FROM range({first}, {first} + 1024, 1, 1))"


@pytest.fixture
def grid(create):
    """A square of 64 by 64 points, in four files of random order."""
    t = create("x INT, y INT, name STRING")
    for first in range(0, 4096, 1024):
        point = "n % 64, int(n / 64), IF(n % 9 = 0, NULL, sha2(string(n), 256))"
        t.sql(f"INSERT INTO {{t}} SELECT {point} FROM {SHUFFLED.format(first=first)}")
    return t


def stored(t, columns):
    return t.spark.sql(f"SELECT {columns} FROM {t.name} ORDER BY _file, _pos")


def test_only_files_in_the_tables_order_claim_it(grid):
    t = grid
    t.sql("ALTER TABLE {t} WRITE ORDERED BY bucket(4, y) DESC, name NULLS LAST, x, y")
    order = f"{t.catalog}.system.bucket(4, y) DESC, name NULLS LAST, x, y"
    expected = t.spark.sql(f"SELECT * FROM {t.name} ORDER BY {order}")

    assert compact(t, "--sort", target_file_size_bytes=2**16)["files_added"] > 1

    assert stored(t, "*") == expected
    assert set(t.files("sort_order_id")) == {(t.java.sortOrder().orderId(),)}

    compact(t, "--sort", "name desc, y, x")
    assert stored(t, "*") == t.spark.sql(f"SELECT * FROM {t.name} ORDER BY name DESC, y, x")
    assert t.files("sort_order_id") == [(0,)]

    t.insert("(1, 1, 'a')")
    compact(t)
    assert stored(t, "*") == t.spark.sql(f"SELECT * FROM {t.name} ORDER BY {order}")
    assert t.files("sort_order_id") == [(t.java.sortOrder().orderId(),)]

    t.sql("ALTER TABLE {t} WRITE UNORDERED")
    t.insert("(2, 2, 'b')")
    compact(t)
    assert t.files("sort_order_id") == [(0,)]


def test_a_z_order_equals_sparks(grid):
    t = grid
    before = t.snapshot
    compact(t, "--zorder", "x,y")
    ours = stored(t, "x, y")

    t.call("rollback_to_snapshot", f", snapshot_id => {before}L")
    t.call(
        "rewrite_data_files",
        ", strategy => 'sort', sort_order => 'zorder(x, y)', options => map('rewrite-all', 'true')",
    )

    assert ours == stored(t, "x, y")
    assert ours[:4] == [(0, 0), (0, 1), (1, 0), (1, 1)]


def test_output_spec_id_routes_rows_to_an_older_spec(create, changes):
    t = create("id INT, p STRING PARTITIONED BY p")
    t.sql("ALTER TABLE {t} DROP PARTITION FIELD p")
    t.insert("(1, 'a'), (2, NULL)", "(3, 'b'), (4, 'a')")

    compact(t, output_spec_id=0)

    assert t.files("spec_id, partition.p, record_count") == [(0, None, 1), (0, "a", 2), (0, "b", 1)]
    assert t.rows("WHERE p = 'a'") == [(1, "a"), (4, "a")]
    assert compact(t, output_spec_id=0)["snapshot_ids"] == []


TRANSFORMS = {
    "bucket[3]": [
        "int",
        "long",
        "decimal(20, 2)",
        "date",
        "time",
        "timestamp",
        "timestamptz",
        "string",
        "uuid",
        "binary",
    ],
    "truncate[3]": ["int", "long", "decimal(9, 2)", "string", "binary"],
    "identity": ["boolean", "double", "time", "binary", "uuid"],
    "year": ["date", "timestamptz"],
    "month": ["date", "timestamp"],
    "day": ["date", "timestamp"],
    "hour": ["timestamp", "timestamptz"],
}


@pytest.mark.parametrize(
    "transform", [name if "[" in name else pytest.param(name, marks=pytest.mark.full) for name in TRANSFORMS]
)
def test_routed_rows_land_in_the_partitions_that_java_computes(create, api, changes, transform):
    t = create("id INT")
    for n, type in enumerate(TRANSFORMS[transform]):
        api.addColumn(t.java, f"c{n}", type)
    for seed in range(2):
        api.append(t.java, seed, 12)
    for n in range(len(TRANSFORMS[transform])):
        api.partitionBy(t.java, f"c{n}", transform)
    before = api.read(t.java)

    assert compact(t, rewrite_all="true")["rows_written"] == 24

    assert api.read(t.java) == before
    changes.audit(t.java)
