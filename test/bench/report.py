"""The results, as Markdown tables that also read well in a terminal."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path

import environment
from harness import tools
from peers import PEERS
from shapes import PLAN_SECONDS, TENFOLD_MEMORY, TENFOLD_TIME, Shape
from usage import Usage

UNMEASURED = ""


@dataclass
class Result:
    """One tool's runs on one table."""

    runs: list[Usage] = field(default_factory=list)
    output_bytes: int = 0
    scans: list[float] = field(default_factory=list)

    @property
    def wall(self) -> float:
        return min(run.wall for run in self.runs)

    @property
    def cpu(self) -> float:
        return min(run.cpu for run in self.runs)

    @property
    def peak_mib(self) -> float:
        return max(run.peak_mib for run in self.runs)

    @property
    def scan(self) -> float:
        return min(self.scans)


@dataclass
class Results:
    scale: float
    shapes: dict[Shape, dict[str, Result]] = field(default_factory=dict)
    tenfold: dict[Shape, Result] = field(default_factory=dict)
    plan_seconds: dict[int, float] = field(default_factory=dict)


def fastest_peer(by_tool: dict[str, Result]) -> str | None:
    return min(by_tool.keys() & PEERS.keys(), key=lambda tool: by_tool[tool].cpu, default=None)


def markdown(results: Results) -> str:
    sections = {
        "Against the targets": _ratios(results),
        "Each tool": _figures(results),
        "Ten times the rows": _growth(results),
        "Planning a million files through `binpack.wasm`": _planning(results),
    }
    tables = [f"### {title}\n\n{table(lines)}" for title, lines in sections.items() if len(lines) > 1]
    return "\n".join([_setting(results.scale), *tables])


def update(page: Path, text: str, section: str = "results") -> None:
    start, end = f"<!-- {section} -->\n", f"<!-- end of {section} -->"
    before, rest = page.read_text().split(start)
    page.write_text(before + start + text + end + rest.split(end)[1])


def machine() -> str:
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return f"{len(os.sched_getaffinity(0))} cores of {processor[1] if processor else os.uname().machine}"


def _setting(scale: float) -> str:
    jars = re.findall(r"/(spark|iceberg|paimon)-(?:sql_|spark-)[^/]*-([\d.]+)\.jar", tools.classpath("spark"))
    versions = {name.title(): version for name, version in jars} | environment.versions()
    return f"Scale {scale:g}, on {machine()}.\n{', '.join(map(' '.join, versions.items()))}.\n"


def _held(figure: str, holds: bool, target: str) -> str:
    return f"{figure} (meets {target})" if holds else f"{figure} (**misses** {target})"


def _at_least(figure: float, target: float | None) -> str:
    return _held(f"{figure:.1f}", figure >= target, f"{target:g}") if target else f"{figure:.1f}"


def _at_most(figure: float, target: float | None, digits: int = 2) -> str:
    shown = f"{figure:.{digits}f}"
    return _held(shown, figure <= target, f"{target:g}") if target else shown


def _ratios(results: Results) -> list[list[str]]:
    lines = [["Input", "Spark's CPU / ours", "Fastest peer's / ours", "Peak MiB", "Size / Spark's", "Scan / Spark's"]]
    for shape, by_tool in results.shapes.items():
        if not (ours := by_tool.get("maintd")):
            continue
        spark, peer, goal = by_tool.get("spark"), by_tool.get(fastest_peer(by_tool)), shape.targets
        lines.append(
            [
                shape.title,
                _at_least(spark.cpu / ours.cpu, goal and goal.than_spark) if spark else UNMEASURED,
                _at_least(peer.cpu / ours.cpu, goal and goal.than_peers) if peer else UNMEASURED,
                _at_most(ours.peak_mib, goal and goal.peak_mib, digits=0),
                _at_most(ours.output_bytes / spark.output_bytes, goal and goal.size) if spark else UNMEASURED,
                _at_most(ours.scan / spark.scan, goal and goal.scan) if spark else UNMEASURED,
            ]
        )
    return lines


def _figures(results: Results) -> list[list[str]]:
    lines = [["Input", "Tool", "Wall s", "CPU s", "Peak MiB", "Output MB", "Scan s"]]
    for shape, by_tool in results.shapes.items():
        for number, (tool, r) in enumerate(by_tool.items()):
            figures = f"{r.wall:.2f} {r.cpu:.2f} {r.peak_mib:.0f} {r.output_bytes / 1e6:.1f} {r.scan:.2f}"
            lines.append([shape.title if number == 0 else "", tool, *figures.split()])
    return lines


def _growth(results: Results) -> list[list[str]]:
    lines = [["Input", "Wall s", "CPU s", "Peak MiB", "Growth of wall time", "Of CPU", "Of memory"]]
    for shape, large in results.tenfold.items():
        small = results.shapes[shape]["maintd"]
        lines.append(
            [
                shape.title,
                *f"{large.wall:.1f} {large.cpu:.1f} {large.peak_mib:.0f}".split(),
                _at_most(large.wall / small.wall, TENFOLD_TIME, digits=1),
                _at_most(large.cpu / small.cpu, TENFOLD_TIME, digits=1),
                _at_most(large.peak_mib / small.peak_mib, TENFOLD_MEMORY),
            ]
        )
    return lines


def _planning(results: Results) -> list[list[str]]:
    figures = results.plan_seconds.items()
    return [["Partitions", "Wall s"], *([f"{count:,}", _at_most(seconds, PLAN_SECONDS)] for count, seconds in figures)]


def table(lines: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    header, *body = ([cell.ljust(width) for cell, width in zip(line, widths, strict=True)] for line in lines)
    return "".join(f"| {' | '.join(line)} |\n" for line in (header, ["-" * width for width in widths], *body))
