"""Has each tool compact a fresh copy of a table."""

import json
import os
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import environment
import usage
from harness import java, tools
from harness.process import Process, clean_env
from peers import PEERS
from tables import FULL_SPEED_JVM, Table
from usage import Usage

TOOLS = ("maintd", "spark", *PEERS)


@dataclass(frozen=True)
class Compaction:
    usage: Usage
    files: list[Path]


def maintd_command(table: Table) -> list[str]:
    binary = tools.ROOT / (os.environ.get("MAINTD_BIN") or "dist/maintd")
    return [str(binary), "compact", str(table.folder), *(["--full"] if table.shape.keyed else [])]


class Contenders:
    """Keeps Spark up from its first use until `close`."""

    def __init__(self, folder: Path):
        self._folder = folder
        self._spark: Process | None = None
        self._statements = 0
        self._warmed: set[str] = set()

    def close(self) -> None:
        if self._spark:
            self._spark.kill()

    def compact(self, tool: str, original: Table, folder: Path) -> Compaction:
        if tool in PEERS:
            return _merge_natively(tool, original, folder)
        table = original.copy_to(folder / "warehouse")
        if tool == "spark":
            if table.shape.format not in self._warmed:
                self._compact_in_spark(original.copy_to(folder / "warm-up"))
                self._warmed.add(table.shape.format)
            used = self._compact_in_spark(table)
        else:
            used = Usage(*_run([sys.executable, "-I", "-S", usage.__file__, *maintd_command(table)], folder))
        files = table.live_files()
        if left := {file.name for file in files} & {file.name for file in original.folder.rglob("*.parquet")}:
            raise tools.ToolError(f"{tool} did not rewrite {len(left)} of the files of {original.shape.name}")
        return Compaction(used, files)

    def _compact_in_spark(self, table: Table) -> Usage:
        catalog, format = f"catalog_{self._statements}", table.shape.format
        self._sql(f"SET spark.sql.catalog.{catalog}=org.apache.{format}.spark.SparkCatalog")
        self._sql(f"SET spark.sql.catalog.{catalog}.warehouse={table.warehouse}")
        if format == "iceberg":
            self._sql(f"SET spark.sql.catalog.{catalog}.type=hadoop")
        self._sql(f"SHOW TABLES IN {catalog}.db")
        procedure = "system.rewrite_data_files" if format == "iceberg" else "sys.compact"
        return usage.of_process(self._spark.pid, lambda: self._sql(f"CALL {catalog}.{procedure}(table => 'db.t')"))

    def _sql(self, statement: str) -> None:
        if not self._spark:
            self._spark = java.start(environment.HERE / "WarmSpark.java", [], self._folder, "spark", FULL_SPEED_JVM)
        self._statements += 1
        self._spark.send(statement)
        self._spark.wait_for_line(f"done {self._statements}.", timeout=3600)


def _merge_natively(tool: str, original: Table, folder: Path) -> Compaction:
    files = folder / "files"
    files.mkdir()
    for number, path in enumerate(original.live_files()):
        os.link(path, files / f"{number:05}.parquet")
    result = _run([environment.program("python"), environment.HERE / "peers.py", tool, files], folder)
    return Compaction(Usage(*result["usage"]), [*map(Path, result["outputs"])])


def _run(command: list[object], folder: Path) -> list | dict:
    with Process(command, folder, clean_env(folder)) as process:
        process.wait(timeout=None)
        return json.loads(process.stdout)


def plan_a_million_files() -> dict[int, float]:
    """The seconds that binpack.wasm takes, by the number of partitions."""
    benchmark = ["-run", "^$", "-bench", "PlanAMillionFiles/wasm", "-benchtime", "3x"]
    command = ["go", "test", *benchmark, "./host/internal/plugin/strategy"]
    result = subprocess.run(command, cwd=tools.ROOT, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    figures = re.findall(r"/(\d+)_partitions\S*\s+\d+\s+(\d+) ns/op", result.stdout)
    if result.returncode != 0 or not figures:
        raise tools.ToolError(f"the planning benchmark failed:\n{result.stdout[-4000:]}")
    return {int(partitions): int(nanoseconds) / 1e9 for partitions, nanoseconds in figures}
