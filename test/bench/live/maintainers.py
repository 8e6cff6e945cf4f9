"""The ways to maintain a play's tables. Each reaches MinIO through a relay of its own."""

import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import usage
from daemon.helpers import Daemon
from default_rule.events import Events
from default_rule.watch import epoch, look
from harness.maintd import Maintd
from harness.spark import Spark, SparkError
from live import clock
from live.engines import Engines, Flink
from live.lake import Lake
from live.workload import Workload


@dataclass(frozen=True)
class Run:
    """One job of maintd, or one call of a procedure, that has ended."""

    started: float
    finished: float
    error: str | None


@dataclass
class Maintainer(ABC):
    workload: Workload
    clock: clock.Clock
    lake: Lake
    engines: Engines
    folder: Path

    @abstractmethod
    def start(self, tables: Sequence[Events]) -> None: ...

    @abstractmethod
    def catch_up(self) -> None:
        """Returns once it has done what it would do for the tables as they are."""

    @abstractmethod
    def finish(self) -> None:
        """Returns once the work that is under way has ended. Unlike `catch_up`, it brings none forward."""

    @abstractmethod
    def runs(self, job: str | None = None) -> list[Run]:
        """Oldest first. `job` is one of maintd's, and Spark's one procedure stands for any."""

    @abstractmethod
    def state(self, table: Events) -> tuple[str, str] | None:
        """What it tells its operator about a table, and why."""

    @abstractmethod
    def cpu_seconds(self) -> float: ...

    @abstractmethod
    def peak_mib(self) -> float:
        """The most resident memory that its process has had."""

    @abstractmethod
    def close(self) -> None:
        """Stops it, whether it has started or not."""


class MaintdServe(Maintainer):
    name = "maintd"
    _maintd: Maintd | None = None

    def start(self, tables: Sequence[Events]) -> None:
        self._tables = tables
        self.folder.mkdir()
        self._maintd = Maintd(self.folder)
        self._maintd.add_catalog(self.lake.catalog)
        durations = {
            "quiet-for": clock.QUIET_FOR,
            "cold-after": clock.COLD_AFTER,
            "branch-wait": clock.BRANCH_WAIT,
            "expire-interval": clock.EXPIRE_INTERVAL,
        }
        scaled = {key: self.clock.setting(minutes) for key, minutes in durations.items()}
        rule = {"tables": "*", "options": {"threshold": scaled}}
        if self.workload.jobs:
            rule["jobs"] = list(self.workload.jobs)
        self._maintd.config["rules"] = [rule]
        self._daemon = Daemon(self._maintd, interval=self.clock.setting(self.workload.interval_minutes))

    def catch_up(self) -> None:
        give_up = time.time() + self.clock.seconds(2 * clock.QUIET_FOR)
        for table in self._tables:
            while self.state(table)[0] == "held" and time.time() < give_up:
                pass  # Each question waits for the daemon's next looks.

    def finish(self) -> None:
        for table in self._tables:
            look(self._daemon, table.name)

    def runs(self, job: str | None = None) -> list[Run]:
        ended = [each for each in self._daemon.jobs() if each["started"] and each["finished"]]
        return [
            # The history keeps whole milliseconds.
            Run(epoch(each["started"]), epoch(each["finished"]) + 0.001, each["error"] and each["error"]["message"])
            for each in reversed(ended)
            if job in (None, each["job"])
        ]

    def state(self, table: Events) -> tuple[str, str]:
        entry = look(self._daemon, table.name)
        return entry["state"], entry["why"]

    def cpu_seconds(self) -> float:
        return usage.cpu_seconds(self._daemon.process.pid)

    def peak_mib(self) -> float:
        return usage.peak_mib(self._daemon.process.pid)

    def close(self) -> None:
        if self._maintd:
            self._maintd.close()


class SparkSchedule(Maintainer):
    """Calls the workload's procedure on each table, and then waits for the start of the next period."""

    name = "spark"
    _schedule: threading.Thread | None = None

    def start(self, tables: Sequence[Events]) -> None:
        is_heavy = self.workload.is_heavy
        self._spark = self.engines.full_speed.session() if is_heavy else Spark(self.engines.baseline, self.folder)
        self.lake.add_to(self._spark)
        self._pid = int(self._spark.jvm.java.io.File("/proc/self").getCanonicalFile().getName())
        self._statements = [self.workload.procedure(table) for table in tables]
        self._runs: list[Run] = []
        self._cpu_seconds = 0.0
        self._stopped = threading.Event()
        self._schedule = threading.Thread(target=self._keep_schedule, daemon=True)
        self._schedule.start()

    def catch_up(self) -> None:
        """The next scheduled calls, brought forward. They are the last."""
        self.close()
        self._call()

    def finish(self) -> None:
        self.close()

    def runs(self, job: str | None = None) -> list[Run]:
        return list(self._runs)

    def state(self, table: Events) -> None:
        return None

    def cpu_seconds(self) -> float:
        """Only of the calls: neither of starting Spark, nor of keeping it up between them."""
        return self._cpu_seconds

    def peak_mib(self) -> float:
        return usage.peak_mib(self._pid)

    def close(self) -> None:
        if self._schedule:
            self._stopped.set()
            self._schedule.join()

    def _keep_schedule(self) -> None:
        period = self.clock.seconds(self.workload.procedure_minutes)
        origin = time.time()
        while not self._stopped.wait(period - (time.time() - origin) % period):
            self._call()

    def _call(self) -> None:
        for statement in self._statements:
            started, cpu_before, error = time.time(), usage.cpu_seconds(self._pid), None
            try:
                self._spark.sql(statement)
            except SparkError as failure:
                error = str(failure).splitlines()[0]
            self._cpu_seconds += usage.cpu_seconds(self._pid) - cpu_before
            self._runs.append(Run(started, time.time(), error))


class FlinkCompactionJob(Maintainer):
    """Paimon's dedicated compaction job, which streams in a JVM of its own."""

    name = "flink"
    _flink: Flink | None = None

    def start(self, tables: Sequence[Events]) -> None:
        self._flink = Flink(self.folder / "flink")
        self._started = time.time()
        interval = self.clock.setting(self.workload.interval_minutes)
        for table in tables:
            arguments = f"`table` => '{table.short_name}', `options` => 'continuous.discovery-interval={interval}'"
            self._flink.submit(interval, [self.lake.flink_statement, f"CALL {table.catalog}.sys.compact({arguments})"])

    def catch_up(self) -> None:
        raise NotImplementedError("a streaming job does not tell when it has caught up; watch the table instead")

    def finish(self) -> None:
        raise NotImplementedError("a streaming job's work never ends")

    def runs(self, job: str | None = None) -> list[Run]:
        """The job is meant to run for ever, so any end is a failure."""
        return [Run(self._started, time.time(), cause or "the job ended") for cause in self._flink.endings()]

    def state(self, table: Events) -> None:
        return None

    def cpu_seconds(self) -> float:
        return usage.cpu_seconds(self._flink.pid)

    def peak_mib(self) -> float:
        return usage.peak_mib(self._flink.pid)

    def close(self) -> None:
        if self._flink:
            self._flink.close()


BASELINES = {baseline.name: baseline for baseline in (SparkSchedule, FlinkCompactionJob)}
