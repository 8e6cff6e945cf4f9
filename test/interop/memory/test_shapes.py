"""Wide and large rows are maintained within the memory limit, and a stated need suffices."""

import contextlib
import re
import time
from pathlib import Path

import pytest

from daemon.helpers import AT_ONCE, Daemon
from default_rule.watch import look

MIB = 1 << 20
SHAPES = Path(__file__).with_name("Shapes.java")
PROGRAM_MIB = 150  # What the program, its plugins and a table's metadata may take beside the limit.

ALL_METRICS = "+write.metadata.metrics.default=truncate(16)"
KINDS = {
    "iceberg append": f"format=iceberg {ALL_METRICS}",
    "iceberg sorted with deletes": "format=iceberg sorted=1 deletes=1",
    "paimon append": "format=paimon",
    "paimon merge": "format=paimon keyed=1 deletes=1 +page-size=256kb",
    "paimon look-up": "format=paimon keyed=1 overwrites=1 +page-size=256kb +deletion-vectors.enabled=true",
}
REAL_SIZES = {
    "10,000 columns": "narrow=9999 rows=100 files=6",
    "pages of 50 MB values": "large=1 bytes=50000000 rows=8 files=2 +target-file-size=2gb",
    "three 50 MB values a row": "large=3 bytes=50000000 rows=2 files=3 compressible=1",
    "many files of 50 MB values": "large=1 bytes=50000000 rows=2 files=15 compressible=1",
}


class Table:
    """A table that Java has written. `settings` are those of Shapes.java."""

    def __init__(self, call, maintd, warehouse: Path, settings: str):
        self._call, self._warehouse, self._settings = call, str(warehouse), settings.split()
        self.name = "lake.db.t"
        self.java("write")
        format = "paimon" if "format=paimon" in settings else "iceberg"
        maintd.config["catalogs"]["lake"] = {"format": format, "type": "filesystem", "warehouse": self._warehouse}
        maintd.env["GOMAXPROCS"] = "64"
        # Readers of a table with deletion vectors see no row before it is compacted.
        self.rows = self.java("read", "merges=1")
        assert not self.rows.startswith("0 ")

    def java(self, action: str, *more: str) -> str:
        return self._call(self._warehouse, action, [*self._settings, *more]).strip()

    def check_rows(self) -> None:
        assert self.java("read") == self.rows


@pytest.fixture
def small_table(spark, maintd, tmp_path):
    shapes = spark.load(SHAPES)
    return lambda settings: Table(shapes.call, maintd, tmp_path / "warehouse", settings)


@pytest.fixture
def real_table(java, maintd, tmp_path):
    def call(warehouse, action, settings):
        return java.run(SHAPES, warehouse, action, *settings, options=["-Xmx6g"])

    return lambda settings: Table(call, maintd, tmp_path / "warehouse", settings)


def peak_mib(process) -> float:
    """The most that a process has had resident so far, or 0 once it has ended."""
    with contextlib.suppress(OSError):
        if found := re.search(r"VmHWM:\s+(\d+) kB", Path(f"/proc/{process.pid}/status").read_text()):
            return int(found[1]) / 1024
    return 0


def run_within(maintd, limit_mib: int, *args) -> None:
    process, peak = maintd.start(*args), 0.0
    while process.running:
        peak = max(peak, peak_mib(process))
        time.sleep(0.01)
    process.wait()
    print(f"{args[0]} peaked at {peak:.0f} MiB")
    assert 0 < peak <= limit_mib + PROGRAM_MIB


def maintain_within(maintd, table: Table, limit_mib: int) -> None:
    run_within(maintd, limit_mib, "check", table.name, "--deep")
    run_within(maintd, limit_mib, "compact", table.name, "--full")
    assert maintd("compact", table.name, "--full", "--dry-run")["groups"] == []
    table.check_rows()
    for command in (["analyze"], ["inspect"], ["check", "--deep"]):
        run_within(maintd, limit_mib, *command, table.name)


@pytest.mark.parametrize(
    ("kind", "size"),
    [
        ("iceberg sorted with deletes", "large=1 bytes=9000000 rows=16 files=2 compressible=1"),
        ("paimon look-up", "large=1 bytes=9000000 rows=2 files=8 compressible=1"),
        ("iceberg append", "narrow=1500 rows=20 files=3"),
        ("paimon merge", "narrow=1500 rows=20 files=3"),
    ],
)
def test_smaller_rows_fit_a_smaller_limit(small_table, maintd, kind, size):
    maintd.config["limits"] = {"memory": "128MiB"}
    maintain_within(maintd, small_table(f"{KINDS[kind]} {size}"), 128)


@pytest.mark.full
@pytest.mark.parametrize("size", REAL_SIZES)
@pytest.mark.parametrize("kind", KINDS)
def test_wide_and_large_rows_fit_the_default_limit(real_table, maintd, kind, size):
    maintain_within(maintd, real_table(f"{KINDS[kind]} {REAL_SIZES[size]}"), 1024)


@pytest.mark.full
@pytest.mark.parametrize("size", ["10,000 columns", "many files of 50 MB values"])
@pytest.mark.parametrize("kind", ["iceberg append", "paimon merge"])
def test_the_daemon_compacts_them_under_a_default_rule(real_table, maintd, kind, size):
    table = real_table(f"{KINDS[kind]} {REAL_SIZES[size]}")
    maintd.config["rules"] = [{"tables": "*", "options": AT_ONCE}]  # or it would wait 15 minutes for a batch writer
    daemon = Daemon(maintd)
    daemon.until(lambda: any(job["files_removed"] > 1 for job in daemon.jobs()), "a compaction")
    assert look(daemon, table.name)["state"] != "blocked"
    assert [job for job in daemon.jobs() if job["state"] == "failed"] == []
    assert 0 < peak_mib(daemon.process) <= 1024 + PROGRAM_MIB
    table.check_rows()


@pytest.mark.parametrize("kind", ["iceberg sorted with deletes", "paimon merge"])
def test_the_memory_that_a_job_asks_for_suffices(small_table, maintd, kind):
    table = small_table(f"{KINDS[kind]} narrow=20 large=2 bytes=3000000 rows=2 files=3 compressible=1")
    for command in (["check", "--deep"], ["analyze"], ["compact", "--full"]):
        code, result = maintd.run(*command, table.name, "--memory-limit", "1MiB")
        needs = set(re.findall(r"needs (\d+) MiB of memory and the limit is 1 MiB", str(result)))
        assert len(needs) == 1, (code, result)
        result = maintd(*command, table.name, "--memory-limit", f"{needs.pop()}MiB")
        assert result["skipped"] == []
    assert result["files_removed"] == 3
    table.check_rows()
