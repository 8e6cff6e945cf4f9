"""Seeded random histories of lists, maps, bitmaps and sketches, beside a twin that Java compacts."""

import itertools

import pytest

from paimon_aggregates.cases import CASES, SET_FUNCTIONS
from paimon_aggregates.helpers import ANY_GROUPING, assert_same, column

QUICK = [("associative", 1), ("retracted in groups", 1)]
RUNS = [run if run in QUICK else pytest.param(*run, marks=pytest.mark.full) for run in itertools.product(CASES, (1, 2))]


@pytest.mark.parametrize(("name", "seed"), RUNS)
def test_java_reads_the_same_rows_through_every_compaction(table, twin, name, seed):
    case, seeds = CASES[name], itertools.count(1000 * seed)

    def write(commits: int, rows: int, keys: range, kinds: str = case.kinds) -> list[str]:
        chosen = next(seeds)
        for each in table, twin:
            each.write(chosen, commits, rows, keys, kinds)
        shown = table.read()
        assert_same(shown, twin.read(), ANY_GROUPING)
        return shown

    def compact_fully(before: list[str]) -> None:
        assert table.compact("--full")["snapshot_ids"]
        assert_same(table.read(), before)
        assert table.levels() == {5}
        twin.compact_in_java()

    for each in table, twin:
        each.define(case.columns, case.grouped, case.settings, case.options)
        each.write(seed, 1, 600, range(20, 2000))
    compact_fully(write(3, 25, range(40)))

    before = write(3, 20, range(50))
    assert table.compact()["snapshot_ids"]
    assert_same(table.read(), before, ANY_GROUPING)
    if case.incremental:
        assert table.levels() != {5}
    else:  # a later write may meet a merged record otherwise than its versions, so both tables merge at the same times
        table.compact("--full")
        twin.compact_in_java()
    compact_fully(write(2, 25, range(50)))

    before = write(2, 25, range(50))
    table.compact_in_java()
    assert_same(table.read(), before)


@pytest.mark.parametrize("grouped", [False, pytest.param(True, marks=pytest.mark.full)])
def test_bitmaps_and_sketches_of_every_size_and_form(table, twin, grouped):
    for each in table, twin:
        each.define([column(function, test_varied="true") for function in SET_FUNCTIONS], grouped)

    for seed in 1, 2:
        for each in table, twin:
            each.write(seed, 3, 70, range(120))
        assert_same(table.read(), twin.read())

        table.compact("--full")

        twin.compact_in_java()
        assert_same(table.read(), twin.read())
