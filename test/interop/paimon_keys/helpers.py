"""What the tests of primary-key tables share."""

import re
from functools import cached_property
from itertools import zip_longest
from pathlib import Path

import pytest

from paimon.helpers import Table


def key_of(row: str) -> int:
    """The id of a row or a change, as KeyedHistory prints them."""
    return int(re.search(r"\bid=(-?\d+)", row)[1])


def assert_same(ours: list[str], theirs: list[str], rounded: list[str]) -> None:
    """Compares printed rows or changes. The floats of the named columns may be rounded otherwise."""
    assert len(ours) == len(theirs)
    for our_row, their_row in zip(sorted(ours, key=key_of), sorted(theirs, key=key_of), strict=True):
        for our_field, their_field in zip_longest(our_row.split(" "), their_row.split(" "), fillvalue=""):
            name, _, value = our_field.partition("=")
            if our_field != their_field and name in rounded:
                assert float(value) == pytest.approx(float(their_field.partition("=")[2]), rel=1e-4, abs=0.05)
            else:
                assert our_field == their_field, f"{our_row}\n{their_row}"


class KeyedTable(Table):
    next_change = 1

    def create(self, columns: str, partitioned_by: str = "", options: dict | None = None) -> "KeyedTable":
        return super().create(columns, partitioned_by, {"primary-key": "id", "bucket": "1", **(options or {})})

    @cached_property
    def java(self):
        return self.spark.load(Path(__file__).with_name("KeyedHistory.java"))

    def write(self, seed: int, commits: int, rows: int, keys: range, kinds: str = "+I") -> None:
        """Commits random records, of the given kinds."""
        self.java.write(str(self.folder), seed, commits, rows, keys.start, keys.stop, kinds)

    def read(self) -> list[str]:
        """The rows, through Paimon's own reader."""
        target = self.folder.with_name("rows.txt")
        self.java.read(str(self.folder), str(target))
        return target.read_text().splitlines()

    def new_changes(self) -> list[str]:
        """What a streaming reader gets since the last call, by key. Each key's changes keep their order."""
        target = self.folder.with_name("changes.txt")
        self.next_change = self.java.readChanges(str(self.folder), self.next_change, str(target))
        return sorted(target.read_text().splitlines(), key=key_of)

    def java_compact(self, full: bool = False) -> None:
        self.java.compact(str(self.folder), full)

    def levels(self) -> set[int]:
        """The levels in use, once Java has checked each entry against its file."""
        return set(self.java.checkedLevels(str(self.folder)))

    def compact(self, *args: object, expect: int = 0) -> dict:
        return self.maintd("compact", self, *args, expect=expect)
