"""A Java writer in another process loses nothing to our commits."""

from pathlib import Path

import pytest

from iceberg.helpers import HERE

PATIENT = {"commit.retry.num-retries": 50, "commit.retry.min-wait-ms": 10, "commit.manifest.min-count-to-merge": 5}


def start_appender(java, t, mode):
    uri = t.catalog.settings.get("uri")
    catalog = ["type=jdbc", f"uri=jdbc:{uri}?busy_timeout=30000"] if uri else ["type=hadoop"]
    return java.start(HERE / "Appender.java", t.catalog.name, mode, f"warehouse={t.catalog.warehouse}", *catalog)


@pytest.mark.parametrize("commits", [10, pytest.param(200, marks=pytest.mark.full)])
@pytest.mark.parametrize("type", ["hadoop", "jdbc"])
def test_a_busy_writer_loses_no_row(create, java, maintd, type, commits):
    t = create("id INT", PATIENT, type=type)
    writer = start_appender(java, t, "slow")
    writer.wait_for_line("acknowledged 2")
    ours = []
    while len(ours) < commits:
        assert writer.running, writer.stderr
        ours += maintd("compact", t.name, "-o", "min-input-files=2")["snapshot_ids"]
    writer.wait()

    assert t.rows() == [(int(line.split()[1]),) for line in writer.lines() if line.startswith("acknowledged")]
    history = t.spark.rows(f"SELECT string(snapshot_id) FROM {t.name}.history WHERE is_current_ancestor")
    assert set(ours) <= {id for (id,) in history}
    t.check_totals()


@pytest.mark.parametrize("fenced", [True, False])
def test_the_fence_stops_a_stalled_rename_from_replacing_our_commit(create, java, fenced):
    t = create("id INT", PATIENT)
    t.insert("(-1)", "(-2)")
    writer = start_appender(java, t, "held")
    writer.wait_for_line("holding v4.metadata.json")
    [temporary] = Path(t.location).glob("metadata/*-*.metadata.json")
    pending = temporary.read_bytes()

    [ours] = t.compact()["snapshot_ids"]
    t.compact("-o", "rewrite-all=true")
    assert not temporary.exists()
    if not fenced:  # Undoing the fence shows what it prevents.
        temporary.write_bytes(pending)
    writer.send("go")
    writer.wait()

    assert "acknowledged 0" in writer.lines()
    assert t.java.snapshot(int(ours))
    assert t.rows() == [(-2,), (-1,)] + [(0,)] * fenced
