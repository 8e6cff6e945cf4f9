"""A streaming writer recovers after its table was compacted and cleaned."""

from pathlib import Path

import pytest

from paimon_cleanup.helpers import codes

NUMBERS = 1200


def clean(table) -> dict:
    assert table.maintd("compact", table, "--full")["files_removed"] > 1
    run = table.retain(1, "--no-trash")
    # Only its age protects a file that a checkpoint holds, so this keeps the default.
    table.maintd("orphans", table, "--no-trash")
    return run


def test_the_last_commit_of_a_streaming_writer_stays(table):
    table.define()
    table.append(1, 2, 3, user="stream")

    assert codes(clean(table)["skipped"]) == ["writer"]

    assert table.numbered() == [3, 4]
    assert table.java.snapshotManager().latestSnapshotOfUser("stream").get().commitIdentifier() == 3
    assert table.retain(1, "--writer-grace", "0s")["snapshots_expired"] == 1


@pytest.mark.full
def test_flink_restores_from_a_checkpoint_and_loses_and_doubles_nothing(table, java, tmp_path):
    table.define()
    job = (Path(__file__).with_name("FlinkCounter.java"), table.catalog.warehouse, NUMBERS, tmp_path / "checkpoints")
    flink = java.start(*job, engine="flink")
    flink.wait_until(lambda: (table.folder / "snapshot" / "snapshot-4").exists(), "four commits")
    flink.kill()
    checkpoint = max(tmp_path.glob("checkpoints/*/chk-*/_metadata"), key=lambda path: int(path.parent.name[4:]))
    assert 0 < len(table.ids()) < NUMBERS

    run = clean(table)
    assert run["snapshots_expired"] >= 3 and codes(run["skipped"]) == ["writer"]

    java.run(*job, checkpoint.parent, engine="flink")
    assert table.ids() == list(range(1, NUMBERS + 1))
