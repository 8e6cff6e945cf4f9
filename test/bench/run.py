"""Measures maintd beside Spark, pyarrow, DuckDB and delta-rs. docs/internals/performance.md has the method."""

import argparse
import contextlib
import shlex
import sys
from collections.abc import Callable, Collection
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "interop"))

import contenders
import report
import tables
from harness import tools
from measure import Measurer
from shapes import SHAPES

PARTS = ("compare", "tenfold", "plan")


def some_of(known: Collection[str]) -> Callable[[str], list[str]]:
    def parse(text: str) -> list[str]:
        if unknown := set(text.split(",")) - set(known):
            raise argparse.ArgumentTypeError(f"{min(unknown)!r} is not one of {', '.join(known)}")
        return [name for name in known if name in text.split(",")]

    return parse


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    for flag, known in (("--shapes", SHAPES), ("--tools", contenders.TOOLS), ("--parts", PARTS)):
        parser.add_argument(flag, type=some_of(known), default=list(known), help=f"some of {','.join(known)}")
    parser.add_argument("--scale", type=float, default=1, help="the TPC-H scale; 1 is 6 million rows (default)")
    parser.add_argument("--repeats", type=int, default=2, help="runs of which the best counts (default 2)")
    parser.add_argument("--update-docs", action="store_true", help="put the results into docs/internals/performance.md")
    parser.add_argument("--build-only", action="store_true", help="only build the tables")
    parser.add_argument("--copy-to", type=Path, metavar="FOLDER", help="only copy the tables, as for profiling")
    args = parser.parse_args()
    if args.scale < 0.001 or args.repeats < 1:
        parser.error("--scale must be at least 0.001, and --repeats at least 1")
    if "tenfold" in args.parts and "maintd" not in args.tools:
        args.parts.remove("tenfold")
    args.shapes = [SHAPES[name] for name in args.shapes]
    args.tenfold = [shape for shape in args.shapes if shape.targets and "tenfold" in args.parts]
    return args


def measure(args: argparse.Namespace, inputs: tables.Tables, results: report.Results) -> None:
    with tables.scratch() as folder, contextlib.closing(contenders.Contenders(Path(folder))) as tools_up:
        measurer = Measurer(inputs, tools_up, args.repeats)
        compared = "compare" in args.parts
        for shape in args.shapes if compared else args.tenfold:
            results.shapes[shape] = measurer.compare(shape, args.tools if compared else ["maintd"])
            if shape in args.tenfold:
                results.tenfold[shape] = measurer.tenfold(shape)
    if "plan" in args.parts:
        results.plan_seconds = contenders.plan_a_million_files()


def main(args: argparse.Namespace) -> None:
    inputs = tables.Tables(args.scale)
    if args.copy_to:
        for shape in args.shapes:
            copy = inputs.get(shape).copy_to(args.copy_to.resolve() / shape.name)
            print(shlex.join(contenders.maintd_command(copy)))
        return
    for shape in args.shapes if "compare" in args.parts else ():
        inputs.get(shape)
    for shape in args.tenfold:
        inputs.get(shape, copies=10)
    if args.build_only:
        return
    results = report.Results(args.scale)
    try:
        measure(args, inputs, results)
    finally:
        print(report.markdown(results))
    if args.update_docs:
        report.update(tools.ROOT / "docs" / "internals" / "performance.md", report.markdown(results))


if __name__ == "__main__":
    try:
        main(arguments())
    except (tools.ToolError, OSError) as error:
        sys.exit(f"error: {error}")
