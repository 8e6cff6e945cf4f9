"""Seeded random histories, written and read by Java, under every merge engine."""

import pytest

from paimon_keys.cases import CASES, CHANGES, MORE_CASES
from paimon_keys.helpers import assert_same

RUNS = [(name, 1) for name in CASES] + [
    pytest.param(name, seed, marks=pytest.mark.full)
    for name in CASES | MORE_CASES
    for seed in (1, 2)
    if seed > 1 or name not in CASES
]


@pytest.mark.parametrize(("name", "seed"), RUNS)
def test_java_reads_the_same_rows_through_every_compaction(table, twin, name, seed):
    case = (CASES | MORE_CASES)[name]
    seeds = iter(range(1000 * seed, 1000 * seed + 1000))

    def write(commits: int, rows: int, keys: range, kinds: str = case.kinds) -> list[str]:
        chosen = next(seeds)
        for each in table, twin:
            each.write(chosen, commits, rows, keys, kinds)
        shown = table.read()
        assert shown
        if case.lasting:
            assert_same(shown, twin.read(), case.rounded_columns())
        return shown

    def compact(*flags: str) -> dict:
        """A merge of the whole bucket drops retractions, which later writes then do not meet."""
        result = table.compact(*flags)
        if table.levels() == {5}:
            twin.java_compact(full=True)
        return result

    for each in table, twin:
        columns = f"id INT, {case.columns}, renamed STRING, dropped STRING, widened INT"
        each.create(columns, options={"num-sorted-run.compaction-trigger": "3", "num-levels": "6", **case.options})
    write(1, 2000, range(40, 20_000), "+I")
    before = write(3, 40, range(80))
    assert compact("--full", "-o", "target-file-size=64KiB")["files_removed"] == 4
    assert (table.read(), table.levels()) == (before, {5})

    for turn in range(2):
        if turn == 1:
            for each in table, twin:
                each.java.changeSchema(str(each.folder))
        before = write(3, 40, range(120))
        assert compact()["snapshot_ids"]
        assert_same(table.read(), before, case.rounded_columns())
        assert table.levels() != {5} or not case.incremental

    before = write(2, 40, range(120))
    assert compact("--full")["snapshot_ids"]
    assert (table.read(), table.levels()) == (before, {5})
    assert table.compact("--full")["snapshot_ids"] == []
    assert table.files("sum(record_count)") == [(len(before),)]  # No retraction is left.
    if case.rust:
        assert table.rust_rows() == table.spark.rows(f"SELECT * FROM {table.system('ro')}") == twin.rows()

    before = write(2, 40, range(120))
    table.java.compactAndExpire(str(table.folder))
    assert table.read() == before


@pytest.mark.parametrize(
    "types",
    [
        ["STRING", "DECIMAL(22, 4)", "TIMESTAMP"],
        pytest.param(["DOUBLE", "BOOLEAN", "DATE"], marks=pytest.mark.full),
        pytest.param(["BINARY", "TINYINT", "DECIMAL(9, 3)"], marks=pytest.mark.full),
    ],
    ids="-".join,
)
def test_keys_of_any_type_are_in_javas_order(table, types):
    columns = ", ".join(f"k{i} {kind}" for i, kind in enumerate(types))
    table.create(f"{columns}, v INT, p INT", "p", {"primary-key": "k0,p,k1,k2", "bucket": "2"})
    table.write(1, 4, 600, range(1000), CHANGES)
    before = table.read()

    table.compact("--full")

    assert (table.read(), table.levels()) == (before, {5})
    table.write(2, 1, 600, range(1000), CHANGES)
    before = table.read()
    table.java.compactAndExpire(str(table.folder))
    assert table.read() == before and len({row.split(" v=")[0] + row[-3:] for row in before}) == len(before)
