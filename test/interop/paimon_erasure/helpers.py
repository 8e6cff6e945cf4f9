"""Rows whose values can be found in a table's files, and the dates that maintd gives their deletes."""

import re
import time
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from daemon.helpers import Daemon
from default_rule.watch import epoch
from paimon.helpers import Table
from paimon_vectors.tables import head

COLUMNS = "id INT, s STRING, p INT"


def fill(table: Table, name: str, first_id: int, p: int = 0) -> None:
    """Commits a file of 100 rows, of which the first has the value secret-NAME."""
    value = f"IF(id = {first_id}, 'secret-{name}', 'plain')"
    table.spark.sql(f"INSERT INTO {table} SELECT int(id), {value}, {p} FROM range({first_id}, {first_id + 100}, 1, 1)")


def commit(table: Table, statement: str) -> float:
    """Runs a statement on {t}, and returns the time of its first snapshot."""
    before = head(table)
    table.spark.sql(statement.format(t=table))
    return table.snapshot(before + 1)["timeMillis"] / 1000


def live_files(table: Table) -> set[Path]:
    return {Path(path.removeprefix("file:")) for (path,) in table.files()}


def secrets(table: Table) -> set[str]:
    """Those in any record of a live data file, whether or not a reader shows it."""
    records = [pq.ParquetFile(path).read().to_pylist() for path in live_files(table) if path.suffix == ".parquet"]
    return set(re.findall(r"secret-(\w+)", repr(records)))


def oldest_delete(table: Table) -> float | None:
    date = table.maintd("inspect", table, "--no-plan")["oldest_unapplied_delete"]
    return date and epoch(date)


def about(moment: float):
    return pytest.approx(moment, abs=0.001)


def deadline_for(moment: float) -> str:
    """One that a delete of that moment has just passed."""
    return f"{int(1000 * (time.time() - moment))}ms"


def serve(table: Table, deadline: str) -> Daemon:
    table.maintd.config["rules"] = [{"tables": "*", "options": {"threshold": {"erase-within": deadline}}}]
    return Daemon(table.maintd)


def wait_for(daemon: Daemon, condition, what: str) -> dict:
    """Returns the table's entry, once it meets a condition."""
    return daemon.until(lambda: next(filter(condition, daemon.get("tables")["tables"]), None), what)


def is_erased(entry: dict) -> bool:
    return entry["state"] == "healthy" and not entry["oldest_unapplied_delete"]
