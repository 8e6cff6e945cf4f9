"""The examples do what they promise, on tables that Spark wrote."""

import pytest

pytestmark = pytest.mark.full


@pytest.mark.parametrize("name", ["overlap", "settled"])
def test_an_example_conforms(maintd, example, name):
    checks = maintd("plugin", "test", example(name))["checks"]
    assert {check["status"] for check in checks} == {"passed"}
    assert not checks[0]["detail"].endswith(": 0 groups")


def files_touched(spark, table, low, high):
    """How many files Iceberg's own scan planning leaves for a range of user ids."""
    expressions = spark.jvm.org.apache.iceberg.expressions.Expressions
    scan = spark.iceberg_table(table).newScan()
    scan = scan.filter(expressions.greaterThanOrEqual("user_id", low)).filter(expressions.lessThan("user_id", high))
    tasks = scan.planFiles().iterator()
    return sum(1 for _ in iter(lambda: tasks.next() if tasks.hasNext() else None, None))


def test_after_overlap_a_selective_query_touches_a_quarter_of_the_files(spark, maintd, example):
    catalog = spark.iceberg_catalog()
    maintd.add_catalog(catalog)
    planners = {"packed": ["binpack"], "sorted": [example("overlap"), "-o", "column=user_id"]}
    touched = {}
    for name, planner in planners.items():
        table = catalog.table(name)
        spark.sql(f"""
            CREATE TABLE {table} USING iceberg TBLPROPERTIES ('write.target-file-size-bytes' = '524288')
            AS SELECT id, pmod(hash(id), 1000000) AS user_id, sha2(string(id), 256) AS payload
            FROM range(0, 200000, 1, 64)
        """)
        digest = f"SELECT count(*), sum(hash(id, user_id, payload)) FROM {table}"
        before = spark.rows(digest)
        assert maintd("compact", table, "--planner", *planner)["files_removed"] == 64
        assert spark.rows(digest) == before
        assert maintd("plan", table, "--planner", *planner)["total_group_count"] == 0
        touched[name] = [files_touched(spark, table, low, low + 10_000) for low in range(0, 1_000_000, 100_000)]
        print(name, spark.value(f"SELECT count(*) FROM {table}.files"), "files; touched:", touched[name])
    assert 0 < 4 * max(touched["sorted"]) <= min(touched["packed"])


def test_settled_waits_until_a_partition_is_quiet(spark, maintd, example):
    catalog = spark.paimon_catalog()
    table = catalog.table("t")
    spark.sql(f"CREATE TABLE {table} (id INT) USING paimon")
    for id in range(3):
        spark.sql(f"INSERT INTO {table} VALUES ({id})")
    maintd.add_catalog(catalog)
    compact = ("compact", table, "--planner", example("settled"))

    assert [skip["code"] for skip in maintd(*compact)["skipped"]] == ["not_settled"]
    assert maintd(*compact, "-o", "quiet-for=1ms")["files_removed"] == 3
    assert spark.rows(f"SELECT * FROM {table}") == [(0,), (1,), (2,)]
