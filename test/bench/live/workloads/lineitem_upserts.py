"""A Flink job upserts random rows of TPC-H's lineitem in Iceberg, and commits once a minute.

Its equality deletes apply to every file of the table. Spark can only get rid of them by rewriting all of those.
"""

import functools
import statistics
import threading
import time
from collections.abc import Sequence

from live import lineitem, procedures, streaming
from live.clock import QUIET_FOR
from live.lineitem import Lineitem, Upserts
from live.play import Play
from live.results import Check, Result
from live.workload import Workload

MINUTES = 62  # Four of Spark's periods. The last call starts before the stream ends.
UPSERTS_A_MINUTE = 1000  # At scale 1, which makes 1% of the rows in an hour.
WARM_UP_MINUTES = 2
IDLE_MINUTES = 2
SPARK_PERIOD = 15
DELETE_FILE_THRESHOLD = 10  # Any number below the commits of one period has the same effect.

# The aggregates are cheap, so that they do not hide the cost of reading.
SCAN = "SELECT count(*), sum(l_partkey), sum(l_quantity), max(l_shipdate), max(l_shipmode) FROM {} VERSION AS OF {}"
SCANS = 13  # A prime, so that they do not keep step with either maintainer.

SCAN_SHARE = 1.05  # Two means that are closer than this count as the same.
CPU_SHARE = BYTES_SHARE = 1 / 20
MIB = 1 << 20


def play(play: Play, format_version: int) -> None:
    table = _load(play, "t", format_version, MINUTES)
    play.tables.append(table)
    loaded = time.time()
    _warm_up(play, format_version)
    play.clock.sleep(QUIET_FOR, since=loaded)  # The load is a batch job, which maintd would wait for.

    play.count_ingest_from_now()
    started = time.time()
    writer = threading.Thread(target=play.write, args=[lambda: _stream(play, table)])
    writer.start()
    while writer.is_alive() and not play.writer_traffic.data_uploaded(started):
        time.sleep(0.05)  # Spark's schedule counts from the first checkpoint, however long Flink takes to start.
    with play.maintained():
        writer.join()
        play.maintainer.finish()
        runs = play.maintainer.runs()

    play.want_no_writer_failure("The job never fails")
    play.note("Rows, and upserts", f"{table.row_count:,} and {table.upserts.count:,}")
    play.note("Commits of Flink", len(_flink_commits(table)))
    failed = sum(1 for run in runs if run.error)
    play.want("No run of maintenance fails", f"{failed} of {len(runs)} failed", failed == 0)
    longest = play.clock.minutes(max((run.finished - run.started for run in runs), default=0))
    play.want(f"Each run ends within {SPARK_PERIOD}m", f"{longest:.1f}m", longest < SPARK_PERIOD)
    metadata = play.figures.uploaded_bytes - play.maintenance_traffic.data_uploaded()
    play.note("Metadata written", f"{metadata / MIB:.1f} MiB")


def _load(play: Play, name: str, format_version: int, minutes: int) -> Lineitem:
    spark = play.maintainer.engines.full_speed.session()
    play.uncounted_lake.add_to(spark)
    files = lineitem.data_files(play.scale)
    upserts = Upserts.draw(files, minutes * _upserts_a_minute(play), play.maintainer.folder.with_name(name))
    return Lineitem(spark, play.uncounted_lake, name, files, upserts).load(format_version, play.scale)


def _upserts_a_minute(play: Play) -> int:
    return round(UPSERTS_A_MINUTE * play.scale)


def _stream(play: Play, table: Lineitem) -> None:
    """The job idles before it ends. Rows that Flink commits at a job's end would look like those of a batch job."""
    upserts, pace = table.upserts, _upserts_a_minute(play)
    events = upserts.count + IDLE_MINUTES * pace
    *set_up, insert = streaming.statements_for_rows(play, table, events, pace, upserts.flink_row)
    play.flink.run(play.clock.setting(1), [*set_up, f"{insert} WHERE n < {upserts.count}"])


def _warm_up(play: Play, format_version: int) -> None:
    """Has Flink, and Spark if it is the maintainer, do their work once on another table. Compiling does not count."""
    table = _load(play, "warm_up", format_version, WARM_UP_MINUTES)
    _stream(play, table)
    if play.maintainer.name == "spark":
        table.spark.sql(procedures.apply_deletes(table, threshold=1))
    table.spark.sql(f"DROP TABLE {table.name}")


def _flink_commits(table: Lineitem) -> list[float]:
    return [commit.time for commit in table.history()[1:] if commit.is_write]


def time_scans(plays: Sequence[Play]) -> None:
    """Scans each table as it was at evenly spaced moments of its stream. The tables take turns."""
    tables = [play.tables[0] for play in plays]
    snapshots = {table: _evenly_spaced_snapshots(table) for table in tables}
    for table in tables * 2:  # A warm-up.
        _scan_seconds(table, table.loaded_snapshot)
        _scan_seconds(table, table.java.currentSnapshot().snapshotId())

    seconds = {table: [] for table in tables}
    for turn in range(SCANS):
        for table in reversed(tables) if turn % 2 else tables:
            seconds[table].append(_scan_seconds(table, snapshots[table][turn]))

    for play, table in zip(plays, tables, strict=True):
        play.report_scans(statistics.mean(seconds[table]))
        spread = (summary(seconds[table]) for summary in (min, statistics.mean, max))
        play.note("Scans: fastest, mean, slowest", "{:.2f}, {:.2f}, {:.2f} s".format(*spread))
        play.note("A scan before the first upsert", f"{_scan_seconds(table, table.loaded_snapshot):.2f} s")


def _evenly_spaced_snapshots(table: Lineitem) -> list[int]:
    first, *_, last = _flink_commits(table)
    moments = (first + (last - first) * (turn + 0.5) / SCANS for turn in range(SCANS))
    snapshot_at = table.spark.jvm.org.apache.iceberg.util.SnapshotUtil.snapshotIdAsOfTime
    return [snapshot_at(table.java, int(moment * 1000)) for moment in moments]


def _scan_seconds(table: Lineitem, snapshot: int) -> float:
    started = time.perf_counter()
    [(count, *_)] = table.spark.sql(SCAN.format(table.name, snapshot))
    seconds = time.perf_counter() - started
    if count != table.row_count:  # No upsert has a new key.
        raise AssertionError(f"{table.name} has {count} rows at snapshot {snapshot}, wanted {table.row_count}")
    return seconds


def compare(ours: Result, theirs: Result) -> None:
    # A baseline that falls behind, as on a busy machine, would be too easy to beat.
    ours.checks.append(Check("Spark meets the targets above too", "", theirs.is_met))
    shares = {
        "mean scan time": (SCAN_SHARE, "{:.2f} s", lambda result: result.scan_seconds),
        "CPU": (CPU_SHARE, "{:.1f} s", lambda result: result.figures.cpu_seconds),
        "bytes written": (BYTES_SHARE, "{:,.1f} MiB", lambda result: result.figures.uploaded_bytes / MIB),
    }
    for subject, (most, shown, figure) in shares.items():
        wanted, share = f"At most {most:g} times Spark's {subject}", figure(ours) / figure(theirs)
        ours.checks.append(Check(wanted, f"{share:.3f}: {shown.format(figure(ours))}", share <= most))
        theirs.checks.append(Check(wanted, shown.format(figure(theirs)), None))


WORKLOADS = [
    Workload(
        f"lineitem-v{version}",
        functools.partial(play, format_version=version),
        formats=("iceberg",),
        clock_speed=30,
        section=f"results of lineitem-v{version}",
        is_heavy=True,
        afterwards=time_scans,
        compare=compare,
        procedure=functools.partial(procedures.apply_deletes, threshold=DELETE_FILE_THRESHOLD),
        procedure_minutes=SPARK_PERIOD,
    )
    for version in (2, 3)
]
