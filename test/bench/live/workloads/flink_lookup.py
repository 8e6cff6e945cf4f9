"""A Flink job upserts into a table with a look-up changelog and deletion vectors, and commits each second.

Its rows are invisible until they are compacted. The clock is real, and the baseline is Flink's compaction job.
"""

import math
import statistics
import threading
import time
from pathlib import Path

from default_rule.events import Events
from live import streaming
from live.play import Play
from live.results import Check, Result
from live.workload import Workload

SECOND = 1 / 60  # In minutes.
KEYS = 100_000
VERSIONS = 4
EVENTS_A_SECOND = 2000
STRIDE = 7919  # A prime, so that the keys of one commit are spread over the whole table.
WARM_UP_SECONDS = 45
TABLE = {"primary-key": "id", "bucket": 2, "changelog-producer": "lookup", "deletion-vectors.enabled": "true"}

LONGEST_MEDIAN_SECONDS = 3
CPU_SHARE = MEMORY_SHARE = 0.25
BYTES_SHARE = 1.5


def play(play: Play) -> None:
    table = play.table().create(TABLE)
    table.next_id = KEYS
    table.updates = KEYS * (VERSIONS - 1)
    statements = streaming.statements(
        play, table, KEYS * VERSIONS, EVENTS_A_SECOND * 60, id=f"MOD(n * {STRIDE}, {KEYS})", version=f"n / {KEYS}"
    )
    writer = threading.Thread(target=play.write, args=[lambda: play.flink.run(play.clock.setting(SECOND), statements)])

    with play.maintained():
        writer.start()
        while writer.is_alive() and not _has_compacted(play):
            time.sleep(0.5)
        play.clock.sleep(WARM_UP_SECONDS * SECOND)  # A JVM's start and its compiler do not count.
        play.count_from_now()
        warm_since = time.time()
        writer.join()
        _await_visibility(play, table)

    play.want_no_writer_failure("The job never fails")
    delays = [play.clock.minutes(delay) / SECOND for committed, delay in _delays(play, table) if committed > warm_since]
    median = statistics.median(delays)
    wanted = f"Visible within {LONGEST_MEDIAN_SECONDS} s at the median"
    play.want(wanted, f"{median:.1f} s", median <= LONGEST_MEDIAN_SECONDS)
    play.note("The longest wait", f"{max(delays):.1f} s")
    play.note("Commits after the warm-up", len(delays))


def _has_compacted(play: Play) -> bool:
    return play.maintenance_traffic.data_uploaded() > 0


def _delays(play: Play, table: Events) -> list[tuple[float, float]]:
    """For each commit, its time and the seconds until all its rows were visible."""
    lines = play.spark.load(Path(__file__).parents[1] / "Visibility.java").delays(table.java).splitlines()
    times = ([int(millis) / 1000 for millis in line.split()] for line in lines)
    return [(committed, visible - committed if visible else math.inf) for committed, visible in times]


def _await_visibility(play: Play, table: Events) -> None:
    """Gives up after a while, and leaves it to the check of the rows to fail."""
    database, name = table.short_name.split(".")
    hidden = f"SELECT count(*) FROM {table.catalog}.{database}.`{name}$files` WHERE level = 0"
    give_up = time.time() + play.clock.seconds(2)
    while play.spark.value(hidden) and time.time() < give_up:
        time.sleep(0.5)


def compare(ours: Result, theirs: Result) -> None:
    shares = {
        "CPU": (CPU_SHARE, "{:.1f} s", lambda figures: figures.cpu_seconds),
        "memory": (MEMORY_SHARE, "{:,.0f} MiB", lambda figures: figures.peak_mib),
        "bytes written": (BYTES_SHARE, "{:.2f} times the ingest", lambda figures: figures.rewritten),
    }
    for subject, (most, shown, figure) in shares.items():
        wanted, share = f"At most {most:g} times Flink's {subject}", figure(ours.figures) / figure(theirs.figures)
        ours.checks.append(Check(wanted, f"{share:.2f}: {shown.format(figure(ours.figures))}", share <= most))
        theirs.checks.append(Check(wanted, shown.format(figure(theirs.figures)), None))


WORKLOAD = Workload(
    "flink-lookup",
    play,
    formats=("paimon",),
    clock_speed=1,
    interval_minutes=SECOND,
    baseline="flink",
    section="results beside Flink",
    compare=compare,
)
