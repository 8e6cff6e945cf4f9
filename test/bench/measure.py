"""Decides what runs how often, and checks every output."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import environment
import rows
import tables
from contenders import Contenders
from harness.tools import ToolError
from peers import PEERS
from report import Result, fastest_peer
from shapes import Shape

# maintd's runs and the scans are short, and so the most disturbed by noise.
SHORT_RUNS_FACTOR = 2


@dataclass
class Measurer:
    tables: tables.Tables
    contenders: Contenders
    repeats: int

    def compare(self, shape: Shape, tools: Sequence[str]) -> dict[str, Result]:
        """Runs each tool once, and again those that a target depends on."""
        by_tool = {tool: Result() for tool in tools if shape.is_append or tool not in PEERS}
        for tool, result in by_tool.items():
            self._run(tool, shape, result)
        if shape.targets:
            runs = {"maintd": self.repeats * SHORT_RUNS_FACTOR, "spark": self.repeats}
            for tool, count in (runs | {fastest_peer(by_tool): self.repeats}).items():
                for _ in range(count - 1 if tool in by_tool else 0):
                    self._run(tool, shape, by_tool[tool])
        return by_tool

    def tenfold(self, shape: Shape) -> Result:
        result = Result()
        self._run("maintd", shape, result, copies=10)
        return result

    def _run(self, tool: str, shape: Shape, result: Result, copies: int = 1) -> None:
        original = self.tables.get(shape, copies)
        _read_into_page_cache(original.folder)
        with tables.scratch() as folder:
            done = self.contenders.compact(tool, original, Path(folder))
            if not result.runs:
                if not done.files or not rows.match(done.files, self.tables.expected(shape), copies):
                    raise ToolError(f"the rows of {shape.name} are wrong after {tool} compacted it")
                result.output_bytes = sum(file.stat().st_size for file in done.files)
            if copies == 1:
                scans = SHORT_RUNS_FACTOR if tool == "spark" else 1
                result.scans += (rows.scan_seconds(done.files) for _ in range(scans))
        result.runs.append(done.usage)
        wall, cpu, peak = done.usage
        name = shape.name if copies == 1 else f"{shape.name} times {copies}"
        environment.say(f"{name:30} {tool:9} {wall:6.2f} s wall {cpu:6.2f} s CPU {peak:5.0f} MiB")


def _read_into_page_cache(folder: Path) -> None:
    for path in {path.stat().st_ino: path for path in folder.rglob("*.parquet")}.values():
        path.read_bytes()
