import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

ROWS = "(1, 'a b', 1), (2, 'x/y=z:%#', 2), (3, NULL, 1), (4, 'é😀', NULL), (5, 'a b', 2)"


def create(spark, t, format="parquet", **options):
    options = {"metastore.partitioned-table": "true"} | options
    properties = ", ".join(f"'{key}' = '{value}'" for key, value in options.items())
    columns = "(id INT, dt STRING, hr INT)"
    spark.sql(f"CREATE TABLE {t.name} {columns} USING {format} PARTITIONED BY (dt, hr) TBLPROPERTIES ({properties})")


def bare(location):
    return location.split(":", 1)[1].lstrip("/") if not location.startswith("/") else location.lstrip("/")


def java_splits(spark, t):
    """Each split as its partition's dt and its (file, offset, length)s."""
    return [
        (
            None if split.partition().isNullAt(0) else split.partition().getString(0).toString(),
            [(bare(f.filePath().toString()), f.offset(), f.readSize()) for f in split.files()],
        )
        for split in spark.paimon_table(t.name).newReadBuilder().newScan().plan().splits()
    ]


def assert_same_splits(spark, maintd, t, ordered=True):
    ours, java = maintd("splits", t.name)["splits"], java_splits(spark, t)
    assert ours == maintd("splits", t.direct, "--list-parallelism", 1)["splits"]
    if not ordered:  # Java takes directories in the file system's order.
        ours, java = sorted(ours, key=lambda s: s["files"][0].rsplit("/", 1)[0]), sorted(java, key=directory)
    assert len(ours) == len(java) > 0
    for split, (dt, files) in zip(ours, java, strict=True):
        assert (split["partition"]["dt"], [bare(file) for file in split["files"]]) == (dt, [f[0] for f in files])
        assert split["bytes"] == sum(f[2] for f in files)
        ranges = [(r["offset"], r["length"]) for r in split.get("ranges", [])]
        assert ranges == [f[1:] for f in files] or not ranges and not any(f[1] for f in files)
    return ours


def directory(split):
    return split[1][0][0].rsplit("/", 1)[0]


def test_spark_writes_and_reads_around_a_repair(spark, maintd, t):
    t.attach(spark)
    create(spark, t)
    spark.sql(f"INSERT INTO {t.name} VALUES {ROWS}")
    before = spark.rows(f"SELECT * FROM {t.name}")
    result = maintd("repair", t.name, "--mode", "sync")
    assert (result["added"], result["dropped"], result["skipped"]) == ([], [], [])

    (t.folder / "dt=a b/hr=2").rename(t.folder / "dt=a b/hr=07")
    assert len(spark.rows(f"SELECT * FROM {t.name}")) == 4
    result = maintd("repair", t.direct, "--mode", "sync", "--collect-statistics")
    assert (result["added"], result["dropped"]) == ([{"dt": "a b", "hr": "07"}], [{"dt": "a b", "hr": "2"}])
    assert spark.rows(f"SELECT * FROM {t.name}") == [*before[:4], (5, "a b", 7)]

    spark.sql(f"INSERT INTO {t.name} VALUES (6, 'a b', 1)")
    assert sum(m["record_count"] for m in maintd("analyze", t.name)["measured"]) == 6
    ours = t.call("/partitions")
    spark.sql(f"MSCK REPAIR TABLE {t.name} SYNC PARTITIONS")
    spark.sql(f"ANALYZE TABLE {t.name} PARTITION (dt, hr) COMPUTE STATISTICS")
    assert t.call("/partitions") == ours
    assert spark.value(f"SELECT count(*) FROM {t.name}") == 6


def test_no_row_is_lost_to_repairs_that_run_while_spark_writes(spark, maintd, t):
    t.attach(spark)
    create(spark, t)
    rows = [(id, f"d{id % 4}", id % 2) for id in range(8)]
    with ThreadPoolExecutor(1) as writer:
        writes = [writer.submit(spark.sql, f"INSERT INTO {t.name} VALUES {row}") for row in rows]
        while not writes[-1].done():
            maintd("repair", t.direct, "--mode", "sync", "--collect-statistics")
    for write in writes:
        write.result()
    assert spark.rows(f"SELECT * FROM {t.name}") == rows
    maintd("analyze", t.name)
    assert {dt: f[:2] for dt, f in t.figures().items()} == {f"d{i}": (2, 2) for i in range(4)}


@pytest.mark.parametrize(
    ("database", "format", "value_only", "managed"),
    [
        ("sqlite", "parquet", False, True),
        ("postgres", "csv", True, True),
        ("sqlite", "json", False, False),
        ("sqlite", "parquet", True, False),
    ],
    indirect=["database"],
)
def test_splits_equal_javas(spark, maintd, t, tmp_path, format, value_only, managed):
    t.attach(spark)
    options = {
        "format-table.partition-path-only-value": str(value_only).lower(),
        "metastore.partitioned-table": str(managed).lower(),
        "source.split.target-size": "2 kb",
        "source.split.open-file-cost": "500 b",
    }
    create(spark, t, format, **options)
    spark.sql(f"INSERT INTO {t.name} VALUES {ROWS}")
    first = "a b/1" if value_only else "dt=a b/hr=1"
    sizes = {
        "a": 0,
        "b": 1548,
        "c": 1,
        "d": 5000,
        "e.gz": 5000,
        "f.zst": 3000,
        "\uffff": 9,
        "😀": 9,
        "_h/a": 1,
        ".h": 1,
    }
    t.put({f"{first}/{name}": size for name, size in sizes.items()})
    if managed:
        t.put({f"{first}/n/{name}": size for name, size in sizes.items()} | {f"{first}/n.x": 700})
        (tmp_path / "else wh%41re").mkdir()
        (tmp_path / "else wh%41re/f").write_text("x")
        spark.sql(f"ALTER TABLE {t.name} ADD PARTITION (dt = 'away', hr = 1) LOCATION 'file:{tmp_path}/else wh%41re'")
        shutil.rmtree(t.folder / first.replace("1", "2"))
    ours = assert_same_splits(spark, maintd, t, ordered=managed)
    assert any("ranges" in split for split in ours) == (format != "parquet")
    assert {"dt": None, "hr": "1"} in [split["partition"] for split in ours]


def test_repair_and_splits_on_s3(spark, maintd, on_s3, bucket):
    t = on_s3
    for key, value in bucket.hadoop_options.items():
        spark.set(key.removeprefix("hadoop."), value)
    t.attach(spark, bucket.hadoop_options)
    create(spark, t)
    spark.sql(f"INSERT INTO {t.name} VALUES {ROWS}")
    root = bare(t.call()["path"])
    source = next(f"{root.split('/')[0]}/{key}" for key in bucket.keys() if "dt=a b/hr=1/" in key and key[-1] != "/")
    for target in (f"{root}/dt=new/hr=1/copy", f"{root.split('/')[0]}/away/copy"):
        bucket.filesystem.copy_file(source, target)
    spark.sql(f"ALTER TABLE {t.name} ADD PARTITION (dt = 'away', hr = 1) LOCATION 's3a://{root.split('/')[0]}/away'")
    t.call("/partitions", {"partitionSpecs": [{"dt": "gone", "hr": "1"}]})
    assert maintd("splits", t.name)["missing"] == [{"dt": "gone", "hr": "1"}]
    result = maintd("repair", t.name, "--mode", "sync", "--collect-statistics")
    assert (result["added"], result["dropped"]) == ([{"dt": "new", "hr": "1"}], [{"dt": "gone", "hr": "1"}])
    assert len(assert_same_splits(spark, maintd, t)) == 7
    assert spark.rows(f"SELECT dt FROM {t.name} WHERE id = 1") == [("a b",), ("away",), ("new",)]
