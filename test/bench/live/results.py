"""What the plays found, as Markdown tables that also read well in a terminal."""

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from harness import tools
from live.workload import Workload
from report import machine, table

MESSAGE_LENGTH = 200
SCALED_CLOCKS = (
    "Clocks are scaled: maintd's `interval`, `quiet-for`, `cold-after`, `branch-wait` and `expire-interval`,\n"
    "Spark's schedule and the writers' pace all run as many times faster as the column Clock says.\n"
)
JARS = {
    "spark": r"/(spark|iceberg|paimon)-(?:sql_|spark-)[^/]*-([\d.]+)\.jar",
    "flink": r"/(flink|paimon)-(?:clients|flink-[\d.]+)-([\d.]+)\.jar",
}


@dataclass(frozen=True)
class Figures:
    rewritten: float  # For each byte ingested.
    uploaded_bytes: int  # Metadata too.
    requests: int
    cpu_seconds: float
    peak_mib: float
    mean_files: float
    lookup_bytes: int


@dataclass(frozen=True)
class Check:
    wanted: str
    found: str
    is_met: bool | None  # None if there is no target.


@dataclass
class Result:
    workload: Workload
    format: str
    maintainer: str
    clock_speed: float
    figures: Figures | None = None
    scan_seconds: float | None = None  # The mean, if the workload times scans.
    writes: int = 0
    writer_failures: list[str] = field(default_factory=list)
    maintenance_failures: list[str] = field(default_factory=list)
    checks: list[Check] = field(default_factory=list)
    error: str | None = None  # Why the play did not get to its end.

    @property
    def is_met(self) -> bool:
        is_missed = any(check.is_met is False for check in self.checks)
        return not (self.error or self.writer_failures or is_missed)

    @property
    def passes(self) -> bool:
        """A baseline may miss a target, but its play must give figures."""
        return self.is_met if self.maintainer == "maintd" else not self.error


def markdown(results: Sequence[Result], minutes: float) -> str:
    baseline = results[0].workload.baseline
    sections = [
        f"On {machine()}, in {minutes:.0f} minutes. {_versions(baseline)}.\n{SCALED_CLOCKS * (baseline == 'spark')}",
        f"### Against the targets\n\n{table([*_checks(results)])}",
        f"### Figures\n\n{table([*_figures(results)])}",
    ]
    failures = "".join(_failures(results))
    if failures:
        sections.append(f"### Failures\n\n{failures}")
    missed = [f"{result.workload.name} ({result.format})" for result in results if not result.passes]
    sections.append(f"**Not as wanted:** {', '.join(missed)}.\n" if missed else "maintd meets every target.\n")
    return "\n".join(sections)


def _versions(engine: str) -> str:
    jars = re.findall(JARS[engine], tools.classpath(engine))
    return ", ".join(f"{name.title()} {version}" for name, version in jars)


def _checks(results: Sequence[Result]) -> Iterator[list[str]]:
    maintainers = list(dict.fromkeys(result.maintainer for result in results))
    yield ["Workload", "Format", "Wanted", "Met", *maintainers]
    for (name, format), group in itertools.groupby(results, lambda result: (result.workload.name, result.format)):
        ours, *others = group
        if ours.error:
            yield [name, format, "The play runs to its end", "**no**", *[""] * len(maintainers)]
        for check in ours.checks:
            verdict = {True: "yes", False: "**no**", None: ""}[check.is_met]
            yield [name, format, check.wanted, verdict, check.found, *(_found(each, check.wanted) for each in others)]
            name = format = ""


def _found(result: Result, wanted: str) -> str:
    return next((check.found for check in result.checks if check.wanted == wanted), "")


def _figures(results: Sequence[Result]) -> Iterator[list[str]]:
    measures = ["Rewritten / ingested", "Requests", "CPU s", "Mean files", "Lookup KiB", "Writer failures"]
    yield ["Workload", "Format", "Clock", "Maintainer", *measures]
    for result in results:
        if result.maintainer == "maintd":
            labels = [result.workload.name, result.format, f"{result.clock_speed:g}x", "maintd"]
        elif result.maintainer == "flink":
            labels = ["", "", "", "flink"]
        else:
            labels = ["", "", "", f"spark, every {result.workload.procedure_minutes:g}m"]
        figures = result.figures
        if not figures:
            yield labels + [""] * len(measures)
            continue
        yield [
            *labels,
            f"{figures.rewritten:.2f}",
            f"{figures.requests:,}",
            f"{figures.cpu_seconds:.1f}",
            f"{figures.mean_files:.1f}",
            f"{figures.lookup_bytes / 1024:,.0f}",
            f"{len(result.writer_failures)} of {result.writes}",
        ]


def _failures(results: Sequence[Result]) -> Iterator[str]:
    """One line for each kind of failure in each play, with its first message."""
    for result in results:
        kinds = {
            "the play stopped": [result.error] if result.error else [],
            "a writer failed": result.writer_failures,
            "maintenance failed": result.maintenance_failures,
        }
        for kind, messages in kinds.items():
            if messages:
                play = f"{result.workload.name}, {result.format}, beside {result.maintainer}"
                yield f"- {play}: {kind} ({len(messages)}): `{messages[0].splitlines()[0][:MESSAGE_LENGTH]}`\n"
