"""A Java writer in another process loses nothing to our commits."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from harness import tools

WRITER = Path(__file__).with_name("AppendingWriter.java")

NO_FENCE = """package commit

import (
    "context"

    "maintd/host/internal/format/paimon/meta"
)

func fence(context.Context, *meta.Branch, int64) error { return nil }
"""


def acknowledged(writer) -> list[tuple]:
    return [(int(line.split()[1]),) for line in writer.lines() if line.startswith("acknowledged ")]


@pytest.mark.parametrize(
    ("rename", "commits"),
    [
        ("slow", 100),
        pytest.param("slow", 300, marks=pytest.mark.full),
        pytest.param("prompt", 300, marks=pytest.mark.full),
    ],
)
def test_a_writer_that_appends_throughout_loses_no_row(table, java, rename, commits):
    table.create("id INT", options={"commit.max-retries": "100", "commit.max-retry-wait": "50 ms"})
    writer = java.start(WRITER, table.folder, rename)
    writer.wait_for_line("acknowledged 1")
    ours, given_up = [], 0

    while len(ours) < commits:
        assert writer.running, writer.stderr
        # The built-in planner starts sooner, which makes for closer races.
        code, result = table.maintd.run("compact", table, "-o", "rewrite-all=true")
        if code == 0:
            ours += result["snapshot_ids"]
        else:  # On a starved machine the writer can win every race.
            assert "other commits came first" in result["error"]["message"]
            given_up += 1
            assert given_up <= 3

    writer.send("stop")
    writer.wait()
    assert len(acknowledged(writer)) > commits / 10
    assert table.rows() == acknowledged(writer)
    assert {table.snapshot(id)["commitKind"] for id in ours} == {"COMPACT"}


def commit_twice_while_a_rename_is_stalled(table, java) -> tuple[list[tuple], list[tuple]]:
    """Returns the rows that the table should have, and those that it has."""
    table.create("id INT")
    table.insert("(-2)", "(-1)")
    writer = java.start(WRITER, table.folder, "gated")
    writer.wait_for_line("paused")

    assert table.compact()["snapshot_ids"] == ["3"]
    assert table.compact("-o", "rewrite-all=true")["snapshot_ids"] == ["4"]

    writer.send("go on")
    writer.wait()
    assert acknowledged(writer) == [(0,)]
    return [(-2,), (-1,), (0,)], table.rows()


def test_a_writer_stalled_in_its_rename_loses_no_row(table, java):
    expected, found = commit_twice_while_a_rename_is_stalled(table, java)
    assert found == expected


@pytest.mark.full
def test_without_the_fence_that_writer_loses_its_row(table, java, tmp_path):
    (tmp_path / "fence.go").write_text(NO_FENCE)
    overlay = tmp_path / "overlay.json"
    fence = "host/internal/format/paimon/commit/fence.go"
    overlay.write_text(json.dumps({"Replace": {fence: str(tmp_path / "fence.go")}}))
    table.maintd.binary = tmp_path / "maintd-without-fence"
    build = ["go", "build", "-overlay", overlay, "-o", table.maintd.binary, "./cmd/maintd"]
    subprocess.run(build, cwd=tools.ROOT, env={**os.environ, "CGO_ENABLED": "0"}, check=True)

    expected, found = commit_twice_while_a_rename_is_stalled(table, java)

    assert found == expected[:-1]
