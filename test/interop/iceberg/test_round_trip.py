"""Java writes, maintd compacts, and Java reads, writes and expires on top."""

import re
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

COLUMNS = """id INT NOT NULL, flag BOOLEAN, big BIGINT, f FLOAT, d DOUBLE, small DECIMAL(9,2), medium DECIMAL(18,0),
    large DECIMAL(38,10), day DATE, tz TIMESTAMP, ntz TIMESTAMP_NTZ, text STRING, bytes BINARY,
    point STRUCT<x: DOUBLE, inner: STRUCT<label: STRING>>, list ARRAY<STRUCT<a: INT, b: ARRAY<STRING>>>,
    pairs MAP<STRING, ARRAY<DOUBLE>>"""

FILTERS = ["id > 0", "text = 'seventeen letters'", "isnan(d)", "point.inner.label IS NULL", "day < '1970-01-01'"]


@pytest.mark.parametrize(
    ("type", "version", "partitioning"),
    [("hadoop", 1, "flag"), ("hadoop", 2, ""), ("jdbc", 1, ""), ("jdbc", 2, "flag, years(tz)")],
)
def test_java_reads_appends_and_expires_after_a_compaction(create, api, type, version, partitioning):
    definition = COLUMNS + (f" PARTITIONED BY {partitioning}" if partitioning else "")
    t = create(definition, {"format-version": version}, type=type)
    for seed in range(4):
        api.append(t.java, seed, 60)
    clauses = ["", f"VERSION AS OF {t.java.currentSnapshot().parentId()}", *(f"WHERE {f}" for f in FILTERS)]
    before, files = [t.rows(clause) for clause in clauses], len(t.files())
    assert all(before)
    python_before = t.python_rows(), t.python_rows(row_filter=FILTERS[0])

    result = t.compact()

    assert result["snapshot_ids"] == [str(t.snapshot)]
    assert t.java.currentSnapshot().operation() == "replace"
    assert len(t.files()) == files - result["files_removed"] + result["files_added"]
    assert len(t.files()) == (len(set(t.files("partition"))) if partitioning else 1)
    assert [t.rows(clause) for clause in clauses] == before
    assert (t.python_rows(), t.python_rows(row_filter=FILTERS[0])) == python_before
    # PyIceberg reads a null list of structs as an empty one, whoever wrote it.
    assert [row[:-2] + row[-1:] for row in python_before[0]] == [row[:-2] + row[-1:] for row in before[0]]
    t.check_totals()
    assert t.compact()["snapshot_ids"] == []

    t.sql("INSERT INTO {t} SELECT * FROM {t}")
    t.expire()
    assert t.rows() == [row for row in before[0] for _ in range(2)]
    t.check_totals()
    assert len(list(Path(t.location).rglob("*.parquet"))) == len(t.files()), (
        "Java's expiry must find the replaced files"
    )


def test_types_that_spark_lacks_survive(create, api):
    t = create("id INT")
    for type in ("uuid", "time", "fixed[5]"):
        api.addColumn(t.java, type[:4], type)
    for seed in range(3):
        api.append(t.java, seed, 30)

    def observe():
        columns = pq.ParquetFile(api.files(t.java)[0]).schema
        return api.read(t.java), [(str(column.logical_type), column.physical_type) for column in columns]

    before = observe()
    assert t.compact()["files_added"] == 1
    assert observe() == before


IDENTITIES = (
    "boolean int long float double decimal(9,2) decimal(38,10) date time timestamp timestamptz string uuid binary"
)
TRANSFORMS = {
    "identity": IDENTITIES.split(),
    "bucket[3]": ["int", "decimal(20,2)", "date", "time", "timestamptz", "string", "uuid", "binary"],
    "truncate[3]": ["int", "long", "decimal(9,2)", "string", "binary"],
    **{unit: ["timestamp", "timestamptz"] + ["date"] * (unit != "hour") for unit in ("year", "month", "day", "hour")},
}


@pytest.mark.parametrize(
    "transform",
    [name if name in ("identity", "bucket[3]") else pytest.param(name, marks=pytest.mark.full) for name in TRANSFORMS],
)
def test_every_transform_keeps_its_partitions(create, api, transform):
    t = create("id INT")
    java, columns = t.java, [f"{i} c-é" for i in range(len(TRANSFORMS[transform]))]
    for column, type in zip(columns, TRANSFORMS[transform], strict=True):
        api.addColumn(java, column, type)
        api.partitionBy(java, column, transform)
    for _ in range(2):
        api.append(java, 7, 12)

    def observe():
        return api.read(java), api.partitions(java), [api.selectivity(java, column) for column in columns]

    before = observe()
    assert t.compact()["rows_written"] == 24
    assert observe() == before
    folders = {path.removeprefix(f"{t.location}/data/").rpartition("/")[0] for path in api.files(java)}
    assert folders == set(before[1].split("\n"))


@pytest.mark.parametrize("version", [1, 2])
def test_columns_are_added_dropped_renamed_moved_and_widened(create, version):
    t = create(
        "id INT, `a.b` STRING, gone INT, f FLOAT, price DECIMAL(5,2), s STRUCT<x: INT, y: STRING>, p INT"
        " PARTITIONED BY p",
        {"format-version": version},
    )
    t.insert("(1, 'one', 10, 0.1, 1.25, struct(1, 'y'), 7), (2, NULL, 20, NULL, -3.5, NULL, 7)")
    changes = [
        "DROP COLUMN gone",
        "ADD COLUMN gone STRING",
        "RENAME COLUMN `a.b` TO `1 é!`",
        "ALTER COLUMN id TYPE BIGINT",
        "ALTER COLUMN p TYPE BIGINT",
        "ALTER COLUMN f TYPE DOUBLE",
        "ALTER COLUMN price TYPE DECIMAL(25,2)",
        "ALTER COLUMN price FIRST",
        "DROP COLUMN s.y",
        "ADD COLUMN s.z ARRAY<INT>",
        "ALTER COLUMN s.x TYPE BIGINT",
    ]
    old = t.snapshot
    t.sql(*(f"ALTER TABLE {{t}} {change}" for change in changes))
    t.insert("(12345678901234.56, 9000000000, 'two', 0.2, struct(5, array(1)), 7, 'back')")
    clauses = ["", f"VERSION AS OF {old}", "WHERE `1 é!` = 'one'", "WHERE p = 7 AND price < 0", "WHERE gone IS NULL"]
    before = [t.rows(clause) for clause in clauses]

    assert t.compact()["files_added"] == 1

    assert [t.rows(clause) for clause in clauses] == before
    assert t.python_rows() == before[0]


@pytest.mark.parametrize("version", [1, 2])
def test_rows_of_old_specs_go_to_the_current_specs_partitions(create, version):
    t = create("id INT, a STRING, b STRING PARTITIONED BY a", {"format-version": version})
    rows = "(1, 'x', 'k'), (2, 'y', 'l'), (3, 'y', 'k')"
    t.insert(rows, rows)
    t.sql("ALTER TABLE {t} ADD PARTITION FIELD b")
    t.insert(rows)
    t.sql("ALTER TABLE {t} DROP PARTITION FIELD a")
    clauses = ["", "WHERE a = 'y'", "WHERE b = 'k'"]
    before = [t.rows(clause) for clause in clauses]

    t.compact()

    assert t.files("spec_id, partition.a, partition.b, record_count") == [(2, None, "k", 6), (2, None, "l", 3)]
    assert [t.rows(clause) for clause in clauses] == before
    assert t.python_rows() == before[0]
    assert t.compact()["snapshot_ids"] == []


def test_a_table_upgraded_from_version_1_keeps_its_sequence_numbers(create):
    t = create("id INT, p INT PARTITIONED BY p", {"format-version": 1})
    t.insert("(1, 1), (2, 2)", "(3, 1), (4, 3)", "(5, 4)")
    t.sql("ALTER TABLE {t} SET TBLPROPERTIES ('format-version' = '2')")
    before = t.rows()

    t.compact()

    live = f"SELECT data_file.partition.p, sequence_number, file_sequence_number FROM {t.name}.entries WHERE status < 2"
    assert t.spark.rows(live) == [(1, 0, 1), (2, 0, 0), (3, 0, 0), (4, 0, 0)]
    assert t.rows() == t.python_rows() == before


def test_imported_files_are_read_by_the_name_mapping(create, tmp_path):
    t = create("id BIGINT, name STRING, tags ARRAY<STRING>, p STRING PARTITIONED BY p")
    folder = tmp_path / "hive" / "p=x"
    folder.mkdir(parents=True)
    pq.write_table(pa.table({"name": ["a"], "tags": [["t", None]], "id": [1]}), folder / "1.parquet")
    pq.write_table(pa.table({"id": [2], "extra": [0.5], "name": ["b"]}), folder / "2.parquet")
    t.call("add_files", f", source_table => '`parquet`.`{folder.parent}`'")
    t.sql("ALTER TABLE {t} RENAME COLUMN name TO title")
    mapping = t.java.properties()["schema.name-mapping.default"]
    t.java.updateProperties().remove("schema.name-mapping.default").commit()
    unmapped = t.compact()
    reasons = {skip["code"]: skip["reason"] for skip in unmapped["skipped"]}
    assert (unmapped["files_removed"], set(reasons)) == (0, {"unsupported_file", "no_gain"})
    assert "stores tags as list" in reasons["unsupported_file"]  # Without a mapping, columns go by position.
    t.java.updateProperties().set("schema.name-mapping.default", mapping).commit()

    assert t.compact()["files_removed"] == 2

    assert t.rows() == [(1, "a", ("t", None), "x"), (2, "b", None, "x")]
    assert pq.ParquetFile(t.files()[0][0]).read()["p"].to_pylist() == ["x", "x"]


def test_a_branch_is_compacted_alone_and_keeps_its_retention(create):
    t = create("id INT")
    t.insert("(1)", "(2)")
    t.sql(
        "ALTER TABLE {t} CREATE BRANCH b RETAIN 9 DAYS WITH SNAPSHOT RETENTION 3 SNAPSHOTS 2 DAYS",
        "ALTER TABLE {t} CREATE TAG old RETAIN 5 DAYS",
        "INSERT INTO {t}.branch_b VALUES (3)",
    )
    t.call("compute_table_stats")
    refs = (
        f"SELECT name, type, max_reference_age_in_ms, min_snapshots_to_keep, max_snapshot_age_in_ms FROM {t.name}.refs"
    )
    before = t.spark.rows(refs), t.snapshot, t.java.statisticsFiles().toString()

    assert t.compact("--branch", "b")["files_removed"] == 3

    assert (t.spark.rows(refs), t.snapshot, t.java.statisticsFiles().toString()) == before
    assert t.rows("VERSION AS OF 'b'") == [(1,), (2,), (3,)]
    assert t.rows() == t.rows("VERSION AS OF 'old'") == [(1,), (2,)]
    assert "is a tag" in t.refusal("--branch", "old", expect=2)


@pytest.mark.parametrize("type", ["hadoop", "jdbc"])
def test_the_tables_write_properties_are_honoured(create, tmp_path, type):
    properties = {
        "write.data.path": tmp_path / "elsewhere",
        "write.object-storage.enabled": "true",
        "write.metadata.compression-codec": "gzip",
        "write.metadata.previous-versions-max": 2,
        "write.parquet.compression-codec": "snappy",
    } | ({"write.metadata.path": tmp_path / "meta"} if type == "jdbc" else {})
    t = create("id INT, p STRING PARTITIONED BY p", properties, type=type)
    t.insert("(1, 'a b')", "(2, 'a b')", "(3, 'a b')")
    previous = t.metadata_file

    t.compact()

    [(path,)] = t.files()
    assert path == t.java.locationProvider().newDataLocation("p=a+b/" + path.rpartition("/")[2])
    assert pq.ParquetFile(path).metadata.row_group(0).column(0).compression == "SNAPPY"
    folder = re.escape(previous.rpartition("/")[0])
    assert re.fullmatch(rf"{folder}/(v5|00004-.{{36}})\.gz\.metadata\.json", t.metadata_file)
    assert re.match(folder, t.java.currentSnapshot().manifestListLocation())
    log = [entry.file() for entry in t.java.operations().current().previousFiles()]
    assert (len(log), log[-1]) == (2, previous)
    t.insert("(4, 'c')")
    assert len(t.rows()) == 4


METRICS = {
    "default": {},
    "per column": {
        "write.metadata.metrics.default": "counts",
        "write.metadata.metrics.column.text": "truncate(2)",
        "write.metadata.metrics.column.bytes": "full",
        "write.metadata.metrics.column.point.inner.label": "full",
        "write.metadata.metrics.column.f": "none",
    },
    "capped": {"write.metadata.metrics.max-inferred-column-defaults": 5},
    "capped within nested columns": {"write.metadata.metrics.max-inferred-column-defaults": 16},
}


@pytest.mark.parametrize("mode", METRICS)
def test_metrics_equal_those_of_javas_rewrite(create, api, mode):
    t = create(COLUMNS + " PARTITIONED BY bucket(3, id)", METRICS[mode])
    for seed in range(3):
        api.append(t.java, seed, 20)
    t.sql("ALTER TABLE {t} WRITE ORDERED BY day")
    start = t.snapshot
    columns = """partition, record_count, sort_array(map_keys(column_sizes)), value_counts, null_value_counts,
        nan_value_counts, lower_bounds, upper_bounds, split_offsets"""
    t.call("rewrite_data_files", ", strategy => 'binpack', options => map('rewrite-all', 'true')")
    javas = t.files(columns)
    t.call("rollback_to_snapshot", f", snapshot_id => {start}L")

    assert t.compact()["files_added"] == 3

    for ours, theirs in zip(t.files(columns), javas, strict=True):
        for own, their in zip(ours, theirs, strict=True):
            assert own == their
    assert set(t.files("sort_order_id")) == {(t.java.sortOrder().orderId(),)}


@pytest.mark.full
def test_a_file_larger_than_a_read_split_keeps_every_row(create):
    t = create("id BIGINT, noise STRING", {"write.parquet.compression-codec": "uncompressed"})
    t.sql("INSERT INTO {t} SELECT id, sha2(string(id), 512) FROM range(0, 2100000, 1, 1)")
    t.insert(*(f"({-n}, 'tiny')" for n in range(1, 6)))
    assert max(t.files("file_size_in_bytes"))[0] > 275 << 20
    digest = f"SELECT count(*), sum(id), bit_xor(xxhash64(id, noise)) FROM {t.name}"
    before = t.spark.rows(digest)

    assert t.maintd("compact", t.name, "--planner", t.maintd.binpack)["files_removed"] == 6

    assert t.spark.rows(digest) == before
