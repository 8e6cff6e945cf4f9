"""Every job, on a table that has at least six small files in some partition."""

from daemon.helpers import AT_ONCE, Daemon
from default_rule.watch import look
from iceberg_writers import metadata


def count_files(t) -> int:
    """Java's table of files fails if a manifest list lacks counts."""
    return t.spark.value(f"SELECT count(DISTINCT _file) FROM {t.name}")


def by_commands(t, *, is_sound: bool = True) -> None:
    """Each job must succeed, and leave the rows that Java reads. `check` reports a table that is not sound at first."""
    rows, files = t.rows(), count_files(t)
    assert t.maintd("inspect", t.name)["num_files"] == files
    assert (t.maintd("check", t.name, "--deep", expect=0 if is_sound else 7)["damage"] == []) == is_sound
    stray = t.stray()
    t.orphans()
    assert not stray.exists()
    assert t.maintd("analyze", t.name)["rows_read"] == len(rows)

    assert t.maintd("compact-manifests", t.name)["manifests_removed"] > 0
    assert t.rows() == rows
    compacted = t.merge()
    assert (compacted["files_removed"] > 0, compacted["skipped"]) == (True, [])
    assert t.rows() == rows
    metadata.check_figures(t)

    t.maintd("analyze", t.name)
    assert t.expire_to_one()["snapshots_expired"] > 0
    t.orphans()
    assert t.maintd("check", t.name, "--deep")["damage"] == []
    assert t.rows() == rows
    assert count_files(t) < files


def by_daemon(t) -> None:
    """Under a rule that names no job, the daemon must compact the table and then find it healthy."""
    rows, files = t.rows(), count_files(t)
    t.maintd.config["rules"] = [{"tables": "*", "options": AT_ONCE}]
    daemon = Daemon(t.maintd)
    entry = look(daemon, t.name)
    assert entry["state"] == "healthy", entry
    assert {job["state"] for job in daemon.jobs()} == {"succeeded"}
    daemon.process.kill()
    assert t.rows() == rows
    assert count_files(t) < files
