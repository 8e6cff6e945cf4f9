"""Tables whose columns are lists, maps, bitmaps and sketches under aggregate functions."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pytest

from paimon_keys.helpers import KeyedTable

ESTIMATE = re.compile(r"~([^~]+)~")
# An HLL sketch's running estimate depends on how its unions were grouped, within the sketch's own error.
SAME_GROUPING, ANY_GROUPING = 1e-6, 0.1


@dataclass
class Column:
    function: str
    type: str
    settings: dict


def column(function: str, type: str = "BINARY", **settings) -> Column:
    """Settings are options of the column, or `test_*` ones for AggregateHistory.java."""
    return Column(function, type, {name.replace("_", "-"): value for name, value in settings.items()})


class AggregatedTable(KeyedTable):
    def define(self, columns: list[Column], grouped: bool = False, settings=None, options=None) -> None:
        """Creates it with columns c0, c1 ... under `aggregation`, or in a sequence group of `partial-update`."""
        declared = {f"c{i}": each for i, each in enumerate(columns)}
        all_options = {"merge-engine": "aggregation", "num-sorted-run.compaction-trigger": "3", "num-levels": "6"}
        if grouped:
            all_options |= {"merge-engine": "partial-update", "fields.version.sequence-group": ",".join(declared)}
        for name, each in declared.items():
            for option, value in {"aggregate-function": each.function, **each.settings, **(settings or {})}.items():
                all_options[f"fields.{name}.{option}"] = value
        types = ", ".join(f"{name} {each.type}" for name, each in declared.items())
        self.create(f"id INT, {types}, version INT", options=all_options | (options or {}))

    @cached_property
    def history(self):
        return self.spark.load(Path(__file__).with_name("AggregateHistory.java"))

    def write(self, seed: int, commits: int, rows: int, keys: range, kinds: str = "+I") -> None:
        self.history.write(str(self.folder), seed, commits, rows, keys.start, keys.stop, kinds)

    def read(self) -> list[str]:
        return self._printed(self.history.read)

    def changelog(self) -> list[str]:
        return self._printed(self.history.readChangelog)

    def _printed(self, method) -> list[str]:
        target = self.folder.with_name("rows.txt")
        method(str(self.folder), str(target))
        return target.read_text().splitlines()

    def look_up_in_java(self) -> None:
        """The compaction that a writer of a look-up table does by itself."""
        self.history.emptyLevelZero(str(self.folder))

    def compact_in_java(self) -> None:
        self.java.compactAndExpire(str(self.folder))


def assert_same(got: list[str], wanted: list[str], tolerance: float = SAME_GROUPING) -> None:
    """Compares printed rows column by column, and the estimates of HLL sketches as numbers."""
    keys = [[row.split("\t")[0] for row in rows] for rows in (got, wanted)]
    assert keys[0] == keys[1] and got, f"the keys differ: {set(keys[0]) ^ set(keys[1])}"
    for got_row, wanted_row in zip(got, wanted, strict=True):
        key = wanted_row.split("\t")[0]
        for got_value, wanted_value in zip(got_row.split("\t"), wanted_row.split("\t"), strict=True):
            is_same = ESTIMATE.sub("", got_value) == ESTIMATE.sub("", wanted_value)
            assert is_same, f"{key}: got {got_value}, wanted {wanted_value}"
        estimates = [[float(each) for each in ESTIMATE.findall(row)] for row in (got_row, wanted_row)]
        assert estimates[0] == pytest.approx(estimates[1], rel=tolerance), key
