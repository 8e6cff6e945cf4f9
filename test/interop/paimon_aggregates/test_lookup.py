"""These aggregates where a compaction looks older rows up: for a changelog, or for deletion vectors."""

import pytest

from paimon_aggregates.cases import CASES
from paimon_aggregates.helpers import assert_same

CHANGELOG, VECTORS = {"changelog-producer": "lookup"}, {"deletion-vectors.enabled": "true"}
MODES = {"changelog": CHANGELOG, "vectors": VECTORS, "both": CHANGELOG | VECTORS}
# Java folds each record that it rewrites once more, which can change it. So no compaction here takes an
# upper level: there is no trigger, and each turn writes much less than the one before.
NO_TRIGGER = {"num-sorted-run.compaction-trigger": "100"}
TURNS = [(2, 500, range(10, 1000)), (2, 40, range(100)), (1, 20, range(30)), (1, 8, range(15))]
QUICK = ("ignore-retract", "both")
RUNS = [
    QUICK,
    *(pytest.param(name, "both", marks=pytest.mark.full) for name in CASES if name != QUICK[0]),
    *(pytest.param("in groups", mode, marks=pytest.mark.full) for mode in ("changelog", "vectors")),
]


@pytest.mark.parametrize(("name", "mode"), RUNS)
def test_rows_and_changelog_equal_those_of_javas_compaction(table, twin, name, mode):
    case = CASES[name]
    for each in table, twin:
        each.define(case.columns, case.grouped, case.settings, case.options | MODES[mode] | NO_TRIGGER)

    for turn, (commits, rows, keys) in enumerate(TURNS):
        for each in table, twin:
            each.write(turn, commits, rows, keys, case.kinds)
        twin.look_up_in_java()
        if turn == 2:
            table.look_up_in_java()
        else:
            assert table.compact()["snapshot_ids"]

        assert table.levels() == twin.levels() == set(range(5 - turn, 6))
        assert_same(table.read(), twin.read())

    if mode != "vectors":
        assert_same(table.changelog(), twin.changelog())
