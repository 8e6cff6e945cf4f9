"""Every job, on a table that has at least six small files in some partition."""

from daemon.helpers import AT_ONCE, Daemon
from default_rule.watch import look
from iceberg_writers import metadata


def read(t) -> tuple[list, int]:
    """The rows, and the number of files. Java's table of files fails if a manifest list lacks counts."""
    found = t.spark.rows(f"SELECT *, _file FROM {t.name}")
    return [row[:-1] for row in found], len({row[-1] for row in found})


def by_commands(t, before: tuple[list, int] | None = None, *, is_sound: bool = True) -> None:
    """Each job must succeed, and keep the rows that Java read. At first, `check` reports a table that is not sound."""
    rows, files = before or read(t)
    assert t.maintd("inspect", t.name)["num_files"] == files
    assert (t.maintd("check", t.name, "--deep", expect=0 if is_sound else 7)["damage"] == []) == is_sound
    stray = t.stray()
    t.orphans()
    assert not stray.exists()
    assert t.maintd("analyze", t.name)["rows_read"] == len(rows)

    assert t.maintd("compact-manifests", t.name)["manifests_removed"] > 0
    if is_sound:
        assert t.rows() == rows
    compacted = t.merge()
    assert compacted["files_removed"] > 0
    assert {skip["code"] for skip in compacted["skipped"]} <= {"no_gain", "too_few_files"}
    assert t.rows() == rows
    metadata.check_figures(t)

    t.maintd("analyze", t.name)
    assert t.expire_to_one()["snapshots_expired"] > 0
    t.orphans()
    assert t.maintd("check", t.name, "--deep")["damage"] == []
    rows_after, files_after = read(t)
    assert rows_after == rows
    assert files_after < files


def by_daemon(t, before: tuple[list, int] | None = None) -> None:
    """Under a rule that names no job, the daemon must compact the table and then find it healthy."""
    rows, files = before or read(t)
    t.maintd.config["rules"] = [{"tables": "*", "options": AT_ONCE}]
    daemon = Daemon(t.maintd)
    entry = look(daemon, t.name)
    assert entry["state"] == "healthy", entry
    assert {job["state"] for job in daemon.jobs()} <= {"done", "nothing_to_do"}
    daemon.process.kill()
    rows_after, files_after = read(t)
    assert rows_after == rows
    assert files_after < files
