"""Measures the peak memory of one compaction under one limit: as a command, under `maintd run`, and on a worker.

The rows are large. Their buffers soon become garbage, so the peak shows whether the collector is held to the limit.
With TPC-H's small rows a compaction stays far below 384 MiB on every route.
"""

import argparse
import contextlib
import json
import random
import sys
from pathlib import Path

import pyarrow as pa
from pyiceberg.catalog.sql import SqlCatalog

sys.path.append(str(Path(__file__).resolve().parents[1] / "interop"))

import environment
import report
import tables
import usage
from harness import temporal, tools
from harness.maintd import Maintd
from harness.process import Process
from usage import Usage

TABLE, FILES, ROWS_PER_FILE = "lake.db.t", 30, 2


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--limit", type=int, default=384, metavar="MIB", help="the memory limit (default 384)")
    parser.add_argument("--row", type=int, default=7, metavar="MIB", help="the size of a row (default 7)")
    parser.add_argument("--threads", type=int, default=2, help="limits.threads (default 2)")
    args = parser.parse_args()
    if min(args.limit, args.row, args.threads) < 1:
        parser.error("--limit, --row and --threads must be at least 1")
    return args


def as_a_command(maintd: Maintd, limit: str) -> Usage:
    return _measure(maintd, "compact", TABLE, "--memory-limit", limit)


def under_run(maintd: Maintd, limit: str) -> Usage:
    maintd.config["limits"]["memory"] = limit
    return _measure(maintd, "run")


def on_a_worker(maintd: Maintd, limit: str) -> Usage:
    maintd.config["limits"]["memory"] = limit
    with temporal.dev_server(maintd.folder / "temporal") as server:
        maintd.config["cluster"] = {"address": server.address}
        worker = maintd.start("worker")
        worker.wait_until(lambda: "msg=working" in worker.stderr, "polling")
        return usage.of_process(worker.pid, lambda: maintd.start("run").wait(timeout=None))


ROUTES = {"Command": as_a_command, "`maintd run`": under_run, "Worker": on_a_worker}


def _measure(maintd: Maintd, *args: str) -> Usage:
    command = [sys.executable, "-I", "-S", usage.__file__, maintd.binary, "--config", maintd.write_config(), *args]
    with Process(command, maintd.folder / "measured", maintd.env) as process:
        process.wait(timeout=None)
        return Usage(*json.loads(process.stdout))


def write_table(maintd: Maintd, row_mib: int) -> SqlCatalog:
    """Has PyIceberg write files of rows that do not compress, and configures their catalog."""
    database, warehouse = maintd.folder / "catalog.db", (maintd.folder / "warehouse").as_uri()
    settings = {"format": "iceberg", "type": "sql", "uri": f"sqlite:{database}", "warehouse": warehouse}
    maintd.config["catalogs"]["lake"] = settings
    catalog = SqlCatalog("lake", uri=f"sqlite:///{database}", warehouse=warehouse)
    catalog.create_namespace("db")
    rows = pa.table({"content": [random.Random(seed).randbytes(row_mib << 20) for seed in range(ROWS_PER_FILE)]})
    table = catalog.create_table("db.t", rows.schema)
    for _ in range(FILES):
        table.append(rows)
    return catalog


def compact(route: str, args: argparse.Namespace) -> Usage:
    environment.say(f"compacting: {route}")
    with tables.scratch() as folder, contextlib.closing(Maintd(Path(folder))) as maintd:
        catalog = write_table(maintd, args.row)
        # The policy would otherwise wait an hour before it merges files of this size.
        maintd.config["rules"] = [
            {"tables": TABLE, "jobs": ["compact"], "options": {"threshold": {"cold-after": "1ms"}}}
        ]
        maintd.config["limits"] = {"threads": args.threads}
        used = ROUTES[route](maintd, f"{args.limit}MiB")
        summary = catalog.load_table("db.t").current_snapshot().summary
        if summary["deleted-data-files"] != str(FILES):
            raise tools.ToolError(f"{route} did not rewrite all {FILES} files: {summary}")
        return used


def main(args: argparse.Namespace) -> None:
    measured = {route: compact(route, args) for route in ROUTES}
    lines = [["Route", "Wall s", "CPU s", "Peak MiB", f"Times the limit of {args.limit} MiB", "Times the command's"]]
    for route, used in measured.items():
        ratios = (used.peak_mib / args.limit, used.peak_mib / measured["Command"].peak_mib)
        figures = [f"{used.wall:.1f}", f"{used.cpu:.1f}", f"{used.peak_mib:.0f}"]
        lines.append([route, *figures, *(f"{ratio:.2f}" for ratio in ratios)])
    print(report.table(lines))


if __name__ == "__main__":
    try:
        main(arguments())
    except (tools.ToolError, OSError) as error:
        sys.exit(f"error: {error}")
