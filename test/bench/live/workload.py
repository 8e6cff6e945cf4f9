"""What a file in workloads/ defines."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from default_rule.events import Events
from live import clock, procedures

if TYPE_CHECKING:
    from live.engines import Engines
    from live.play import Play
    from live.results import Result


@dataclass(frozen=True)
class Workload:
    name: str
    play: Callable[["Play"], None]
    formats: tuple[str, ...] = ("paimon", "iceberg")
    clock_speed: float = 60
    interval_minutes: float = clock.INTERVAL  # How often maintd, or Flink's compaction job, looks at a table.
    baseline: str = "spark"  # The name of the maintainer that maintd is compared with.
    section: str = "results"  # Of the page. `--update-docs` replaces one section at a time.
    # Its work keeps the cores busy. So its plays take turns, and Spark's procedure runs at full speed.
    is_heavy: bool = False
    # Given the plays that have ended without an error, measures their tables against each other.
    afterwards: Callable[[Sequence["Play"]], None] | None = None
    # Given the results of maintd and of the baseline, adds the targets that are ratios of the two.
    compare: Callable[["Result", "Result"], None] | None = None
    jobs: tuple[str, ...] = ()  # The `jobs` of maintd's rule, if it needs other than the default ones.
    procedure: Callable[[Events], str] = procedures.compact  # What Spark runs on each table,
    procedure_minutes: float = 15  # and how often.
    # Given the format, returns the folder of a bucket from which each play starts.
    stored_bucket: Callable[[str, "Engines"], Path] | None = None
