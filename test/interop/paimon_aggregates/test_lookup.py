"""These aggregates where a compaction looks older rows up: for a changelog, or for deletion vectors."""

import pytest

from paimon_aggregates.cases import CASES
from paimon_aggregates.helpers import assert_same

CHANGELOG, VECTORS = {"changelog-producer": "lookup"}, {"deletion-vectors.enabled": "true"}
MODES = {"changelog": CHANGELOG, "vectors": VECTORS, "both": CHANGELOG | VECTORS}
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
        each.define(case.columns, case.grouped, case.settings, case.options | MODES[mode])

    for turn, (commits, rows, keys) in enumerate([(1, 300, range(10, 400)), *[(2, 20, range(40))] * 3]):
        for each in table, twin:
            each.write(turn, commits, rows, keys, case.kinds)
        twin.look_up_in_java()
        if turn == 2:
            table.look_up_in_java()
        else:
            assert table.compact()["snapshot_ids"]

        assert 0 not in table.levels()
        assert_same(table.read(), twin.read())

    if mode != "vectors":
        assert_same(table.changelog(), twin.changelog())
