"""One workload, in one format, beside one maintainer."""

import contextlib
import itertools
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from py4j.protocol import Py4JJavaError

from default_rule.events import Commit, Events
from environment import say
from harness.spark import Spark, SparkError
from live.clock import Clock
from live.engines import Engines, FlinkError
from live.lake import Lake, new_lake
from live.maintainers import Maintainer
from live.relay import Relay
from live.results import Check, Figures, Result
from live.workload import Workload


class Play:
    """A workload creates its tables, writes to them inside `maintained`, and then says what it wanted."""

    def __init__(
        self, result: Result, lake: Lake, maintainer: Maintainer, writers: Relay, maintenance: Relay, scale: float
    ):
        self.format = lake.format
        self.scale = scale  # Of TPC-H.
        self.clock = maintainer.clock
        self.flink = maintainer.engines.flink
        self.maintainer = maintainer
        self.maintenance_traffic = maintenance
        self.writer_traffic = writers
        self.uncounted_lake = lake
        self.bucket = lake.bucket  # Its traffic is not counted.
        self.lake = lake.through(writers)
        self.spark = Spark(maintainer.engines.writers, maintainer.folder)
        self.lake.add_to(self.spark)
        self.tables: list[Events] = []
        self._result = result
        self._ingested_since = 0.0

    @property
    def figures(self) -> Figures:
        """Known once `maintained` has ended."""
        return self._result.figures

    def table(self, name: str = "t") -> Events:
        """A table to be maintained, which is yet to be created."""
        self.tables.append(Events(self.spark, self.lake.catalog, name))
        return self.tables[-1]

    @contextlib.contextmanager
    def maintained(self) -> Iterator[None]:
        """Runs the maintainer for the length of the block. Then takes the figures, and checks the rows."""
        self.maintainer.start(self.tables)
        self._started, self._cpu_before = time.time(), 0.0
        self._counted_since = 0.0
        yield
        requests = len(self.maintenance_traffic.requests(self._counted_since))
        cpu_seconds = self.maintainer.cpu_seconds() - self._cpu_before
        peak_mib = self.maintainer.peak_mib()
        self._result.maintenance_failures = [run.error for run in self.maintainer.runs() if run.error]
        self.maintainer.close()

        self._result.figures = Figures(
            rewritten=self.maintenance_traffic.data_uploaded()
            / self.writer_traffic.data_uploaded(self._ingested_since),
            uploaded_bytes=self.maintenance_traffic.uploaded(),
            requests=requests,
            cpu_seconds=cpu_seconds,
            peak_mib=peak_mib,
            mean_files=sum(map(self._mean_files, self.tables)) / len(self.tables),
            lookup_bytes=self.lookup_bytes(),
        )
        for table in self.tables:
            table.check_rows()

    def count_from_now(self) -> None:
        """Leaves the maintainer's requests and CPU so far out of the figures."""
        self._counted_since, self._cpu_before = time.time(), self.maintainer.cpu_seconds()

    def count_ingest_from_now(self) -> None:
        """Leaves what the writers have uploaded so far out of the figures."""
        self._ingested_since = time.time()

    def write(self, action: Callable[[], object]) -> bool:
        """Runs a writer's step, and tells whether it succeeded. A failure is counted, and the play goes on."""
        self._result.writes += 1
        try:
            action()
            return True
        except Py4JJavaError as failure:
            self._result.writer_failures.append(failure.java_exception.toString())
        except (SparkError, FlinkError) as failure:
            self._result.writer_failures.append(str(failure).splitlines()[-1])
        return False

    def want(self, wanted: str, found: object, is_met: bool) -> None:
        self._result.checks.append(Check(wanted, str(found), is_met))

    def note(self, subject: str, found: object) -> None:
        """Reports a figure that has no target."""
        self._result.checks.append(Check(subject, str(found), None))

    def report_scans(self, mean_seconds: float) -> None:
        self._result.scan_seconds = mean_seconds

    def want_no_writer_failure(self, wanted: str) -> None:
        failures = len(self._result.writer_failures)
        self.want(wanted, f"{failures} of {self._result.writes} failed", failures == 0)

    def lookup_bytes(self) -> int:
        """The bytes of data and delete files that Spark fetches to find one row in the middle of the first table."""
        table, started = self.tables[0], time.time()
        self.spark.sql(f"SELECT * FROM {table.name} WHERE {table.middle_row()}")
        return self.writer_traffic.data_downloaded(started)

    def _mean_files(self, table: Events) -> float:
        """Over the time in which it was written. If it was not, the count at the end."""
        history = table.history(since=self._started)
        start = max(self._started, history[0].time)
        writes = [commit.time for commit in history if commit.is_write and commit.time > start]
        return _mean_over_time(history, start, writes[-1]) if writes else history[-1].live_files


def _mean_over_time(history: Sequence[Commit], start: float, end: float) -> float:
    times = [min(max(commit.time, start), end) for commit in history] + [end]
    spans = (later - earlier for earlier, later in itertools.pairwise(times))
    return sum(commit.live_files * span for commit, span in zip(history, spans, strict=True)) / (end - start)


def play_beside_each(
    workload: Workload,
    format: str,
    maintainers: Sequence[type[Maintainer]],
    engines: Engines,
    folder: Path,
    slow_down: float,
    scale: float,
) -> list[Result]:
    """Plays it once for each maintainer, on servers of its own. The plays run at the same time, unless it is heavy."""
    stored_bucket = workload.stored_bucket and workload.stored_bucket(format, engines)
    clock = Clock(workload.clock_speed / slow_down)
    servers = contextlib.ExitStack()
    ended: list[Play] = []

    def play(maintainer_type: type[Maintainer]) -> Result:
        result = Result(workload, format, maintainer_type.name, clock.speed)
        own_folder = folder / f"{workload.name}-{format}-{maintainer_type.name}"
        started = time.time()
        try:
            lake = servers.enter_context(new_lake(format, own_folder, stored_bucket))
            with contextlib.ExitStack() as stack:
                writers = stack.enter_context(contextlib.closing(Relay(lake.bucket.endpoint)))
                maintenance = stack.enter_context(contextlib.closing(Relay(lake.bucket.endpoint)))
                maintainer = maintainer_type(workload, clock, lake.through(maintenance), engines, own_folder / "work")
                stack.callback(maintainer.close)
                this = Play(result, lake, maintainer, writers, maintenance, scale)
                workload.play(this)
                ended.append(this)
        except Exception as error:  # The other plays still have something to tell.
            result.error = _reported(error)
        outcome = "as wanted" if result.is_met else "not as wanted"
        say(f"{workload.name:20} {format:8} {result.maintainer:7} {time.time() - started:4.0f} s  {outcome}")
        return result

    with ThreadPoolExecutor() as pool, servers:
        results = list((map if workload.is_heavy else pool.map)(play, maintainers))
        try:
            if workload.afterwards and ended:
                workload.afterwards(ended)
        except Exception as error:  # So do the other workloads.
            results[0].error = _reported(error)
    if workload.compare and len(results) == 2 and not any(result.error for result in results):
        workload.compare(*results)
    return results


def _reported(error: Exception) -> str:
    say(traceback.format_exc())
    return f"{type(error).__name__}: {error}".splitlines()[0]
