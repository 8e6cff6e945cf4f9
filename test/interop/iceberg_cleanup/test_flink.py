"""A real Flink job restores from its checkpoints across clean-ups."""

import pytest

from iceberg.helpers import HERE

EVENTS = 2000


@pytest.mark.full
def test_flink_restores_after_compact_expire_and_orphans(create, java, tmp_path):
    t, checkpoints = create(), tmp_path / "checkpoints"

    def start():
        latest = max(checkpoints.glob("*/chk-*/_metadata"), key=lambda path: path.stat().st_mtime, default=None)
        return java.start(
            HERE / "FlinkWriter.java",
            f"SET execution.checkpointing.dir={checkpoints.as_uri()}",
            "SET execution.checkpointing.externalized-checkpoint-retention=RETAIN_ON_CANCELLATION",
            *([f"SET execution.state-recovery.path={latest.parent.as_uri()}"] if latest else []),
            "CREATE CATALOG lake WITH ('type' = 'iceberg', 'catalog-type' = 'hadoop',"
            f" 'warehouse' = '{t.catalog.warehouse}')",
            "CREATE TABLE source (id BIGINT) WITH ('connector' = 'datagen', 'rows-per-second' = '40',"
            f" 'fields.id.kind' = 'sequence', 'fields.id.start' = '0', 'fields.id.end' = '{EVENTS - 1}')",
            "INSERT INTO lake.db.t SELECT id FROM source",
            engine="flink",
            options=[f"--add-opens=java.base/java.{package}=ALL-UNNAMED" for package in ("util", "lang", "nio")],
        )

    def commit_twice(flink):
        def count():
            return len(list(t.folder.glob("metadata/v*.json")))

        before = count()
        flink.wait_until(lambda: count() >= before + 2, "committing twice")

    def clean():
        assert t.merge()["snapshot_ids"]
        expired = t.expire_to_one("--no-trash")["snapshots_expired"]
        t.orphans("--no-trash")
        return expired

    # The first job dies at any moment. As a rule, its last checkpoint is committed by then.
    flink = start()
    commit_twice(flink)
    flink.kill()
    assert clean() > 0

    # The second fails to commit a checkpoint that is complete, which leaves that one pending.
    flink = start()
    commit_twice(flink)
    t.java.updateProperties().set("write.summary.partition-limit", "broken").commit()
    flink.wait_until(lambda: "NumberFormatException" in flink.stderr, "failing to commit")
    flink.kill()
    t.java.updateProperties().remove("write.summary.partition-limit").commit()
    clean()
    assert any(path.suffix == ".parquet" for path in t.stored() - t.reachable())
    assert len(t.ids()) < EVENTS

    start().wait()
    assert t.ids() == list(range(EVENTS))
