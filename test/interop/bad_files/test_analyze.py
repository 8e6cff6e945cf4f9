"""An analysis publishes the columns that it can read in every file, and names the rest."""

import pytest

from bad_files.tables import Table, last_result, skipped
from daemon.helpers import AT_ONCE, Daemon
from default_rule.watch import look


def distinct_counts(table: Table) -> dict[str, int]:
    """What Java reads from the published statistics."""
    if table.format == "paimon":
        columns = table.spark.paimon_table(table.name).statistics().get().colStats()
        return {name: columns[name].distinctCount().getAsLong() for name in columns}
    java = table.spark.iceberg_table(table.name)
    [file] = java.statisticsFiles()
    name = java.schema().findColumnName
    return {name(blob.fields()[0]): int(blob.properties()["ndv"]) for blob in file.blobMetadata()}


@pytest.mark.parametrize("format", ["paimon", "iceberg"])
def test_a_damaged_column_is_left_out(spark, maintd, format):
    table = Table(spark, maintd, format)
    bad = table.fill(commits=2, partitions=3)[0][1]
    table.damage(bad, column="s")

    code, result = maintd.run("analyze", table.name)

    assert code == 5
    assert result["uncovered"] == {"columns": ["s"], "partitions": ["p=1"]}
    assert skipped(result, "damaged_file") == [bad.name]
    assert result["rows_read"] == 120
    assert distinct_counts(table) == {"id": 120, "p": 3}

    table.mend()
    maintd("analyze", table.name)
    assert distinct_counts(table) == {"id": 120, "p": 3, "s": 120}


@pytest.mark.parametrize("format", ["paimon", "iceberg"])
def test_the_daemon_analyses_a_table_once_its_file_is_back(spark, maintd, format):
    table = Table(spark, maintd, format)
    lost = table.fill(commits=2, partitions=3)[1][2]
    table.lose(lost)
    maintd.config["rules"] = [{"tables": "*", "jobs": ["analyze"], "options": AT_ONCE}]
    daemon = Daemon(maintd)

    entry = look(daemon, table.name)

    assert entry["state"] == "blocked"
    assert lost.name in entry["why"]
    assert last_result(daemon)["uncovered"] == {"columns": ["id", "p", "s"], "partitions": ["p=2"]}

    table.mend()
    daemon.until(lambda: last_result(daemon).get("rows_read") == 120, "a whole analysis")
    assert look(daemon, table.name)["state"] == "healthy"
    assert distinct_counts(table) == {"id": 120, "p": 3, "s": 120}
