"""Follows docs/guide/9-write-a-plugin.md to the letter."""

import re
import shlex

import pytest

from harness import tools

TUTORIAL = tools.ROOT / "docs" / "guide" / "9-write-a-plugin.md"
SECTIONS = {"go": "In Go", "rust": "In Rust"}


def script_for(language):
    """The tutorial's commands, and one that writes each of its files, without the other language's section."""
    others = [title for name, title in SECTIONS.items() if name != language]
    steps = []
    for section in re.split(r"^## ", TUTORIAL.read_text(), flags=re.M):
        if section.partition("\n")[0] in others:
            continue
        for info, body in re.findall(r"^```(.+?)\n(.*?)^```$", section, flags=re.M | re.S):
            steps.append(body if info == "sh" else f"printf %s {shlex.quote(body)} > {info.split('file=')[1]}\n")
    return "".join(steps)


@pytest.mark.parametrize(
    "language, format", [("go", "paimon"), pytest.param("rust", "iceberg", marks=pytest.mark.full)]
)
def test_the_tutorial_ends_with_a_compacted_table(spark, shell, language, format):
    catalog = spark.paimon_catalog() if format == "paimon" else spark.iceberg_catalog()
    table = catalog.table("t")
    spark.sql(f"CREATE TABLE {table} (id INT, p INT) USING {format} PARTITIONED BY (p)")
    for id, partitions in enumerate([(1, 2, 3), (1, 2, 3), (2, 3)]):
        spark.sql(f"INSERT INTO {table} VALUES " + ", ".join(f"({id}, {p})" for p in partitions))
    before = spark.rows(f"SELECT * FROM {table}")

    run = shell(language, script_for(language), TABLE=catalog.location("t"))

    assert "1 group from 8 files" in run.stdout
    assert "left for a later run: 1" in run.stderr
    file = "__paimon_file_path" if format == "paimon" else "_file"
    files = spark.rows(f"SELECT p, count(DISTINCT {file}) FROM {table} GROUP BY p")
    assert files == [(1, 2), (2, 1), (3, 1)]
    assert spark.rows(f"SELECT * FROM {table}") == before
