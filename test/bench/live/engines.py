"""The JVMs that all plays share: a Spark that writes, a Spark that maintains, one for heavy work, and a Flink."""

import contextlib
import threading
import uuid
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from py4j.java_gateway import JavaGateway

from default_rule.events import Events
from environment import say
from harness import java, spark_server
from harness.process import Process
from harness.spark import Spark
from live import procedures
from live.lake import new_lake
from tables import FULL_SPEED_JVM

# Spark's defaults, where the interop tests have settings for small jobs.
FULL_SPEED_SESSION = {
    "spark.sql.adaptive.enabled": "true",
    "spark.sql.codegen.wholeStage": "true",
    "spark.sql.shuffle.partitions": "200",
}


class FlinkError(Exception):
    """A job failed. The message is the innermost Java exception."""


class Flink:
    """Starts at its first job."""

    def __init__(self, folder: Path):
        self._folder = folder
        self._process: Process | None = None
        self._lock = threading.Lock()

    def run(self, checkpoint_interval: str, statements: Sequence[str]) -> None:
        job = self.submit(checkpoint_interval, statements)
        failure = self._process.wait_for_line(f"ended {job} ", timeout=3600).removeprefix(f"ended {job} ")
        if failure:
            raise FlinkError(failure)

    def submit(self, checkpoint_interval: str, statements: Sequence[str]) -> str:
        """Returns the job's id at once."""
        job = uuid.uuid4().hex
        with self._lock:
            if not self._process:
                self._process = java.start(Path(__file__).with_name("FlinkJobs.java"), [], self._folder, "flink")
            self._process.send("\t".join([job, checkpoint_interval, *statements]))
        return job

    def endings(self) -> list[str]:
        """Why each job has ended that has, or an empty text for a success."""
        return [line.split(" ", 2)[2] for line in self._process.lines() if line.startswith("ended ")]

    @property
    def pid(self) -> int:
        return self._process.pid

    def close(self) -> None:
        if self._process:
            self._process.kill()


class FullSpeedSpark:
    """A Spark with the optimizing compiler and the default collector. Starts at its first session."""

    def __init__(self, folder: Path):
        self._folder = folder
        self._gateway: JavaGateway | None = None
        self._stack = contextlib.ExitStack()

    def session(self) -> Spark:
        if not self._gateway:
            self._folder.mkdir()
            self._gateway = self._stack.enter_context(spark_server.gateway(self._folder, FULL_SPEED_JVM))
        spark = Spark(self._gateway, self._folder)
        for key, value in FULL_SPEED_SESSION.items():
            spark.set(key, value)
        return spark

    def close(self) -> None:
        self._stack.close()


@dataclass(frozen=True)
class Engines:
    writers: JavaGateway
    baseline: JavaGateway | None
    full_speed: FullSpeedSpark
    flink: Flink


@contextlib.contextmanager
def running_engines(folder: Path, formats: Sequence[str], with_baseline: bool) -> Iterator[Engines]:
    say("starting Spark")
    with contextlib.ExitStack() as stack, ThreadPoolExecutor() as pool:

        def start(name: str) -> JavaGateway:
            (folder / name).mkdir()
            gateway = stack.enter_context(spark_server.gateway(folder / name))
            for format in formats:
                _warm_up(gateway, format, folder / name / format)
            return gateway

        writers = pool.submit(start, "spark-writers")
        baseline = start("spark-baseline") if with_baseline else None
        flink = stack.enter_context(contextlib.closing(Flink(folder / "flink")))
        full_speed = stack.enter_context(contextlib.closing(FullSpeedSpark(folder / "spark-full-speed")))
        yield Engines(writers.result(), baseline, full_speed, flink)


def _warm_up(gateway: JavaGateway, format: str, folder: Path) -> None:
    """Loads the classes. On the scaled clock, a first statement would take a quarter of an hour."""
    with new_lake(format, folder) as lake:
        spark = Spark(gateway, folder)
        lake.add_to(spark)
        table = Events(spark, lake.catalog).create()
        table.append()
        table.insert(files=6)
        table.merge()
        spark.sql(procedures.compact(table))
        table.check_rows()
