"""Seeded random histories under each changelog producer, with and without vectors.

The oracle is a twin that gets the same writes, and that Java compacts.
"""

import itertools
import random
import re

import pytest

from paimon_keys.cases import CASES, CHANGES, MORE_CASES, NESTED, Case
from paimon_keys.helpers import KeyedTable, assert_same, key_of

ENGINES = {
    **CASES,
    **MORE_CASES,
    "first row": Case(f"v STRING, {NESTED}", {"merge-engine": "first-row", "ignore-delete": "true"}, CHANGES),
}
del ENGINES["input changelog"]

VECTORS = {"deletion-vectors.enabled": "true"}
MODES = {
    "lookup": {"changelog-producer": "lookup"},
    "lookup, vectors": {"changelog-producer": "lookup", **VECTORS},
    "vectors": {**VECTORS, "deletion-vectors.bitmap64": "true"},
    "input, vectors": {"changelog-producer": "input", **VECTORS},
    "forced lookup": {"force-lookup": "true"},
    "full compaction": {"changelog-producer": "full-compaction"},
    "input": {"changelog-producer": "input"},
    "none": {},
}
# Paimon allows first-row no more.
FIRST_ROW_MODES = {"lookup", "none"}
QUICK = {
    ("deduplicate", "lookup, vectors"),
    ("deduplicate", "vectors"),
    ("sequence field", "full compaction"),
    ("partial update", "lookup"),
    ("retracted aggregates", "lookup, vectors"),
    ("first row", "lookup"),
}
RUNS = [
    pytest.param(engine, mode, marks=[] if (engine, mode) in QUICK else pytest.mark.full)
    for engine, mode in itertools.product(ENGINES, MODES)
    if engine != "first row" or mode in FIRST_ROW_MODES
]


class Twins:
    """Takes a table and its oracle through the same history."""

    def __init__(self, table: KeyedTable, twin: KeyedTable, case: Case, options: dict, seed: str):
        self.table, self.twin, self.case, self.random = table, twin, case, random.Random(seed)
        self.options = {"num-sorted-run.compaction-trigger": "3", "num-levels": "6", **case.options, **options}
        self.producer = self.options.get("changelog-producer")
        self.looks_up = (
            self.producer == "lookup"
            or self.options.get("merge-engine") == "first-row"
            or bool({"force-lookup", "deletion-vectors.enabled"} & set(self.options))
        )
        self.kinds_seen = set()
        columns = case.columns
        if self.looks_up and "-D" in case.kinds and "fields.version.sequence-group" in case.options:
            # A retraction can leave values in a group that has no sequence. Java erases those, with no
            # changelog, in whichever later compaction rewrites their file, so it is no oracle for them.
            columns = re.sub(r"(version\w* INT)", r"\1 NOT NULL", columns)
        for each in table, twin:
            each.create(f"id INT, {columns}, renamed STRING, dropped STRING, widened INT", options=self.options)

    def write(self, commits: int, rows: int, keys: range, kinds: str | None = None) -> None:
        seed = self.random.randrange(1 << 30)
        for each in self.table, self.twin:
            each.write(seed, commits, rows, keys, kinds or self.case.kinds)

    def write_some(self) -> None:
        self.write(self.random.randint(1, 3), self.random.choice([5, 40]), range(120))

    def compact(self, *flags: str) -> None:
        """Without lookups, only a merge of the whole bucket bears on what readers get."""
        if not self.looks_up and not self.case.lasting:  # Any merge bears on later writes, so both must do the same.
            flags = ("--full",)
        self.table.compact(*flags, "-o", "target-file-size=64KiB")
        levels = self.table.levels()
        if self.looks_up:
            assert 0 not in levels
        if self.looks_up or levels == {5}:
            self.twin.java_compact(full=levels == {5})
        self.compare()

    def compact_in_java(self, full: bool) -> None:
        for each in self.table, self.twin:
            each.java_compact(full)
        self.compare()

    def compare(self) -> None:
        rows = self.table.read()
        # With lookups, both fold the same records in the same order.
        rounded = [] if self.looks_up else self.case.rounded_columns()
        assert_same(rows, self.twin.read(), rounded)
        assert len({key_of(row) for row in rows}) == len(rows) > 0
        if self.producer:
            changes = self.table.new_changes()
            assert_same(changes, self.twin.new_changes(), rounded)
            self.kinds_seen |= {change[:2] for change in changes}


@pytest.mark.parametrize(("engine", "mode"), RUNS)
def test_reads_and_changelog_are_those_of_javas_compaction(table, twin, engine, mode):
    twins = Twins(table, twin, ENGINES[engine], MODES[mode], seed=f"{engine} {mode}")
    twins.write(2, 1500, range(40, 20_000), "+I")
    twins.compact("--full")

    for turn in range(4):
        if turn == 2:
            for each in table, twin:
                each.java.changeSchema(str(each.folder))
        twins.write_some()
        twins.compact()
    # Java works on top of our levels and vectors, and we on top of its.
    twins.write_some()
    twins.compact_in_java(full=not twins.looks_up)
    twins.write_some()
    twins.compact()
    twins.write_some()
    twins.compact("--full")

    assert table.levels() == {5} and table.compact("--full")["snapshot_ids"] == []
    assert table.files("sum(record_count)") == [(len(table.read()),)]
    twins.write_some()
    twins.compact_in_java(full=True)
    if twins.producer in ("lookup", "full-compaction"):
        assert twins.kinds_seen >= ({"+I"} if engine == "first row" else {"+I", "-U", "+U"})


@pytest.mark.parametrize(
    "options",
    [
        {"changelog-producer": "lookup", "changelog-producer.row-deduplicate-ignore-fields": "widened,renamed,dropped"},
        pytest.param({"changelog-producer": "lookup"}, marks=pytest.mark.full),
        pytest.param({"changelog-producer": "full-compaction"}, marks=pytest.mark.full),
    ],
    ids=["ignored fields", "lookup", "full compaction"],
)
def test_row_deduplication_leaves_out_what_javas_does(table, twin, options):
    case = Case("flag BOOLEAN, flags ARRAY<BOOLEAN>", kinds=CHANGES)
    twins = Twins(table, twin, case, {**options, "changelog-producer.row-deduplicate": "true"}, seed="rows")
    flags = ["--full"] * (not twins.looks_up)

    for _ in range(3):
        twins.write(1, 400, range(300))
        twins.compact(*flags)
    for repeated in False, True:
        for each in table, twin:
            each.write(7, 1, 50, range(300), "+I")
        if repeated:
            assert table.compact(*flags)["changelog_rows"] == 0
        twins.compact(*flags)
