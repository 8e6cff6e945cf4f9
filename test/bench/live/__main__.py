"""Plays workloads beside maintd and beside Spark or Flink. docs/internals/live-benchmark.md has the method."""

import argparse
import collections
import os
import shutil
import sys
import tempfile
import time
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[2] / "interop"))

from environment import say
from harness import tools
from harness.process import DUMMY_CLOUD_ENV
from live import results
from live.engines import running_engines
from live.maintainers import BASELINES, MaintdServe
from live.play import play_beside_each
from live.workloads import WORKLOADS
from report import update
from run import some_of

FORMATS = ("paimon", "iceberg")
PAGE = tools.ROOT / "docs" / "internals" / "live-benchmark.md"


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="make bench-live BENCH_ARGS=...", description=__doc__)
    for flag, known in (("--workloads", WORKLOADS), ("--formats", FORMATS)):
        parser.add_argument(flag, type=some_of(known), default=list(known), help=f"some of {','.join(known)}")
    parser.add_argument("--no-spark", action="store_true", help="leave out the baselines, Flink's too")
    parser.add_argument("--slow-down", type=float, default=1, metavar="N", help="make every duration N times as long")
    parser.add_argument("--scale", type=float, default=1, help="the TPC-H scale of lineitem; 1 is 6 million rows")
    parser.add_argument("--keep", action="store_true", help="keep the logs and the tables, as after an error")
    parser.add_argument("--update-docs", action="store_true", help=f"put the results into {PAGE.name}")
    args = parser.parse_args()
    if not 1 <= args.slow_down <= 60:
        parser.error("--slow-down must be from 1 to 60")
    if args.scale < 0.01:
        parser.error("--scale must be at least 0.01")
    workloads = [WORKLOADS[name] for name in args.workloads]
    args.plays = [(workload, format) for workload in workloads for format in args.formats if format in workload.formats]
    if not args.plays:
        parser.error("none of these workloads applies to these formats")
    return args


def main(args: argparse.Namespace) -> int:
    os.environ.update(DUMMY_CLOUD_ENV)
    os.environ.pop("MAINTD_SPARK", None)  # CPU is counted by process, so no Spark may be shared.
    minutes = collections.Counter()  # By section of the page.
    started = time.monotonic()
    light_baselines = {workload.baseline for workload, _ in args.plays if not workload.is_heavy}
    needs_spark = not args.no_spark and "spark" in light_baselines
    folder = Path(tempfile.mkdtemp(prefix="maintd-bench-live-"))
    formats = sorted({format for _, format in args.plays})
    played = []
    with running_engines(folder, formats, with_baseline=needs_spark) as engines:
        for workload, format in args.plays:
            maintainers = [MaintdServe] if args.no_spark else [MaintdServe, BASELINES[workload.baseline]]
            played += play_beside_each(workload, format, maintainers, engines, folder, args.slow_down, args.scale)
            minutes[workload.section] += (time.monotonic() - started) / 60
            started = time.monotonic()

    for section, taken in minutes.items():
        text = results.markdown([result for result in played if result.workload.section == section], taken)
        print(text)
        if args.update_docs:
            update(PAGE, text, section)
    if args.keep or any(result.error for result in played):
        say(f"the logs and tables are in {folder}")
    else:
        shutil.rmtree(folder)
    return 0 if all(result.passes for result in played) else 1


if __name__ == "__main__":
    try:
        sys.exit(main(arguments()))
    except (tools.ToolError, OSError) as error:
        sys.exit(f"error: {error}")
