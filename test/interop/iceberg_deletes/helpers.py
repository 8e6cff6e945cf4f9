"""What the tests of deletes, version 3 and sorting share."""

import json
import time
from pathlib import Path

from iceberg.helpers import Table

PROGRAM_MEMORY = 48 << 20  # Its code and metadata, which the budget does not cover.


def merge_on_read(version, granularity="file"):
    modes = {f"write.{statement}.mode": "merge-on-read" for statement in ("delete", "update", "merge")}
    return modes | {"format-version": version, "write.delete.granularity": granularity}


def compact(t: Table, *flags, expect=0, **options):
    """Compacts with the built-in planner. In the names of options, _ stands for -."""
    return t.maintd("compact", t.name, *flags, *option_flags({"min_input_files": 2} | options), expect=expect)


def option_flags(options):
    return [word for key, value in options.items() for word in ("-o", f"{key.replace('_', '-')}={value}")]


def ids(t: Table):
    return [id for (id,) in t.spark.rows(f"SELECT id FROM {t.name}")]


def rows_with_lineage(t: Table):
    lineage = t.java.operations().current().formatVersion() > 2
    return t.spark.rows(f"SELECT *{', _row_id, _last_updated_sequence_number' * lineage} FROM {t.name}")


def deletes(t: Table, columns="content, record_count"):
    return t.spark.rows(f"SELECT {columns} FROM {t.name}.delete_files")


def summary(t: Table):
    return dict(t.java.currentSnapshot().summary())


def delete_by_key(t: Table, changes, ids: str):
    """Commits one equality delete file of the ids that a query selects, in an unpartitioned table."""
    changes.deleteSelected(t.java, t.spark.session.sql(ids))


def run_for_peak_memory(maintd, *args) -> tuple[int, dict]:
    """Returns a command's peak resident memory, and its result."""
    process = maintd.start("--json", *args)
    peaks = [0]
    while process.running:
        peaks.append(_peak_memory(process.pid))
        time.sleep(0.02)
    process.wait()
    print(f"peak resident memory: {max(peaks) >> 20} MiB")
    return max(peaks), json.loads(process.stdout)


def _peak_memory(pid):
    try:
        lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    except (FileNotFoundError, ProcessLookupError):
        return 0
    return sum(int(line.split()[1]) << 10 for line in lines if line.startswith("VmHWM:"))
