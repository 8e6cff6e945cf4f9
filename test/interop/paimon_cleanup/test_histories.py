"""Seeded random histories: Java reads all that is retained as before, and nothing else is left."""

import functools
import random
import shutil

import pytest

from harness.states import States

KEYED = {"primary-key": "id,p", "bucket": "1"}
SIDE_FILES = {
    "manifest.sidecar.enabled": "true",
    "manifest.merge-min-count": "4",
    "file-index.bloom-filter.columns": "v",
    "file-index.in-manifest-threshold": "1 b",
    "file-index.bloom-filter.v.items": "100",
}
LONG_CHANGELOG = {
    "changelog.num-retained.min": "8",
    "changelog.num-retained.max": "8",
    "snapshot.num-retained.min": "2",
}
LONG_CHANGELOG |= {"snapshot.num-retained.max": "4"}
VECTORS = {"deletion-vectors.enabled": "true"}
EXTERNAL = {"data-file.external-paths": "file://{external}", "data-file.external-paths.strategy": "round-robin"}

TABLES = {
    "append": SIDE_FILES,
    "keyed-input": KEYED | {"changelog-producer": "input", "manifest.delete-file-drop-stats": "true"},
    "bucketed": {"bucket": "2", "bucket-key": "id", "data-file.path-directory": "data"},
    "append-vectors": VECTORS,
    "keyed-vectors": KEYED | VECTORS | {"index-file-in-data-file-dir": "true"},
    "keyed-lookup-long": KEYED | LONG_CHANGELOG | {"changelog-producer": "lookup"},
    "keyed-long": KEYED | LONG_CHANGELOG | SIDE_FILES,
    "append-long": LONG_CHANGELOG,
    "external": SIDE_FILES | EXTERNAL,
    "entropy": KEYED | EXTERNAL | {"data-file.external-paths.strategy": "entropy-inject"},
}


def cases():
    yield pytest.param("keyed-long", 0, 2, id="quick")
    for seed, name in enumerate(TABLES, 1):
        yield pytest.param(name, seed, 4, id=name, marks=pytest.mark.full)
    # These leave an empty index manifest beside stray index files, after rollbacks and on branches.
    for seed in (29, 55, 60):
        yield pytest.param("keyed-vectors", seed, 3, id=f"keyed-vectors-{seed}", marks=pytest.mark.full)


@pytest.mark.parametrize(("name", "seed", "rounds"), list(cases()))
def test_java_reads_every_retained_reference_and_nothing_else_is_left(table, tmp_path, name, seed, rounds):
    external = tmp_path / "external"
    options = {key: value.format(external=external) for key, value in TABLES[name].items()}
    states = States(table.maintd, first=seed + 2)
    table.define().append(1, 2, 3)
    table.append(4)
    states.learn_another_table(table)
    table.spark.sql(f"DROP TABLE {table}")
    shutil.rmtree(table.folder, ignore_errors=True)

    table.define(options, "DATE" if seed % 2 else "INT")
    compactable = "primary-key" not in options or not {"keyed-vectors", "keyed-lookup-long"} & {name}
    choose, expired, swept = random.Random(seed), 0, 0

    for round in range(rounds):
        table.history.play(str(table.folder), 100 * seed + round, 14)
        if name == "append-vectors":
            table.spark.sql(f"DELETE FROM {table} WHERE id % 4 = {round}")
        if compactable and round != 1:
            table.maintd("compact", table, "--full")
        before = table.everything()

        # Orphans go first, so that what is left in the end is the expiry's fault.
        swept += table.sweep("--shared-roots")["files_deleted"]
        assert table.unneeded(external) == set()
        run = states.expire(functools.partial(table.retain, choose.randint(1, 3)))
        expired += run["snapshots_expired"]

        after = table.everything()
        assert after.items() <= before.items()
        assert [key for key in before if " tag " in key] == [key for key in after if " tag " in key]
        assert sum(" snapshot " in key for key in before.keys() - after.keys()) == run["snapshots_expired"]
        assert table.unneeded(external) == set()
        assert table.maintd("check", table)["damage"] == []

        if round == rounds - 1:
            restored = table.maintd("restore", table, "--run", run["run_id"])
            assert restored["snapshots_restored"] == run["snapshots_expired"]
            assert table.everything() == before
    assert expired > 0 and (swept > 0 or rounds < 4)
