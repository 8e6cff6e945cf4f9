"""Paimon's geometry and geography columns."""

from pathlib import Path

import pytest

from daemon.helpers import Daemon
from default_rule.watch import look

KEYED = {"primary-key": "id", "bucket": "1"}


@pytest.fixture
def shapes(spark):
    return spark.load(Path(__file__).with_name("PaimonShapes.java"))


@pytest.mark.parametrize(
    "options",
    [{}, KEYED, pytest.param(KEYED | {"merge-engine": "partial-update"}, marks=pytest.mark.full)],
    ids=["append", "primary key", "partial update"],
)
def test_the_daemon_merges_files_into_one_like_javas(table, shapes, footers, maintd, options):
    folder = str(table.folder)
    shapes.create(folder, options)
    for first in range(0, 30, 5):
        shapes.write(folder, first)
    before, javas = shapes.read(folder, None), footers.columns(shapes.files(folder)[0])
    nulls = sum(line.split()[1] == "-" for line in before.splitlines())

    maintd.config["rules"] = [{"tables": "*", "options": {"threshold": {"quiet-for": "1ms"}}}]
    daemon = Daemon(maintd)
    assert look(daemon, str(table))["state"] == "healthy"
    daemon.process.kill()

    [output] = shapes.files(folder)
    assert shapes.read(folder, None) == shapes.read(folder, 1) == before
    assert shapes.statistics(folder) == f"{nulls} 0 False".lower()
    assert footers.columns(output) == javas
    assert len(javas.splitlines()) == 3
    assert not footers.hasByteBounds(output)
    assert footers.boxes(output).splitlines()[:2] == ["BoundingBox(xmin:0.0, xmax:25.0, ymin:1.0, ymax:34.0)", "null"]

    assert [column["name"] for column in maintd("analyze", table)["columns"]] == ["id"]
    maintd("check", table, "--deep")
    shapes.write(folder, 100)
    if options:
        shapes.compact(folder)
    after = shapes.read(folder, None).splitlines()
    assert [line for line in after if int(line.split()[0]) < 100] == before.splitlines()
    assert len(after) == len(before.splitlines()) + 10
