"""A table whose file indexes Java judges."""

from functools import cached_property
from pathlib import Path

from paimon_cleanup.helpers import CleanedTable

KINDS = ["bloom-filter", "bitmap", "range-bitmap", "bsi"]

# Every kind of index, for a table with the columns id, v, s and p.
INDEXES = {
    "file-index.bloom-filter.columns": "s",
    "file-index.bloom-filter.s.items": "1000",
    "file-index.bitmap.columns": "s, p",
    "file-index.range-bitmap.columns": "v",
    "file-index.bsi.columns": "id",
}


class IndexedTable(CleanedTable):
    @cached_property
    def judge(self):
        return self.spark.load(Path(__file__).with_name("IndexedRows.java"))

    def create_every_type(self, options: dict) -> None:
        self.judge.create(self.catalog.warehouse, options)

    def draw(self, *id_ranges: range) -> None:
        """Commits seeded rows of every type for each range."""
        for ids in id_ranges:
            self.judge.append(self.java, ids.start + ids.stop, ids.start, ids.stop)

    def differences(self) -> dict[str, str]:
        """The indexes of live files that are not those that Java makes of the same rows."""
        files = [dict(verdicts) for verdicts in self.judge.compare(self.java)]
        assert files and all(files)
        return {index: verdict for file in files for index, verdict in file.items() if verdict != "same"}

    def unused_in_filters(self, columns: list[str]) -> set[str]:
        """Checks that filters give the same rows without indexes, and returns the columns where none helped."""
        found = self.judge.filter(self.java, columns)
        assert list(found["wrong"]) == []
        return set(found["unused"])

    def assert_indexed(self, *columns: str) -> None:
        assert self.differences() == {}
        assert self.unused_in_filters(list(columns)) == set()

    def index_files(self) -> set[Path]:
        return set(self.folder.rglob("*.parquet.index"))
