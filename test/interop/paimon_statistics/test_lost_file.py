"""While the head names a statistics file that is lost or cut short, every Java commit fails."""

import pytest

from daemon.helpers import Daemon
from default_rule.watch import look
from harness.spark import SparkError
from iceberg_statistics.test_lost_files import LOSSES


def head(table) -> dict:
    return table.snapshot((table.folder / "snapshot/LATEST").read_text())


def lose_sparks_statistics(table, loss: str) -> None:
    table.create("id INT").insert("(1)", "(2)")
    table.spark.sql(f"ANALYZE TABLE {table} COMPUTE STATISTICS FOR ALL COLUMNS")
    LOSSES[loss](table.folder / "statistics" / head(table)["statistics"])


def counted_rows(table) -> int:
    return table.spark.value(f"SELECT mergedRecordCount FROM {table.system('statistics')}")


@pytest.mark.parametrize("loss", LOSSES)
def test_analyze_makes_it_again(table, maintd, loss):
    lose_sparks_statistics(table, loss)
    with pytest.raises(SparkError):
        table.insert("(3)")
    [damage] = maintd("check", table, expect=7)["damage"]
    assert damage["path"].endswith(head(table)["statistics"])

    assert len(maintd("analyze", table)["files"]) == 1
    assert counted_rows(table) == 2
    table.insert("(3)")
    assert table.rows() == [(1,), (2,), (3,)]


@pytest.mark.parametrize("loss", ["truncated", pytest.param("missing", marks=pytest.mark.full)])
@pytest.mark.parametrize("command", ["check", "compact"])
def test_other_commits_leave_it_behind(table, maintd, loss, command):
    lose_sparks_statistics(table, loss)
    if command == "check":
        dropped = maintd("check", table, "--drop-missing")
        assert (len(dropped["files"]), dropped["rows_dropped"]) == (1, 0)
    else:
        assert table.compact()["files_added"] == 1
    assert "statistics" not in head(table)
    table.insert("(3)")
    assert table.rows() == [(1,), (2,), (3,)]


def test_the_daemon_makes_it_again(table, maintd):
    lose_sparks_statistics(table, "missing")
    maintd.config["rules"] = [{"tables": "*", "jobs": ["analyze"], "options": {"threshold": {"quiet-for": "1ms"}}}]
    assert look(Daemon(maintd), str(table))["state"] == "healthy"
    assert counted_rows(table) == 2
    table.insert("(3)")
