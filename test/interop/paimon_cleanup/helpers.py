"""A table whose clean-up Java judges."""

from pathlib import Path

from paimon.helpers import Table

METADATA_FOLDERS = {"schema", "snapshot", "changelog", "tag", "consumer", "branch", "_maintd-trash"}


class CleanedTable(Table):
    @property
    def history(self):
        return self.spark.load(Path(__file__).with_name("CleanupHistory.java"))

    @property
    def java(self):
        return self.spark.paimon_table(str(self))

    def define(self, options: dict | None = None, partition_type: str = "INT") -> "CleanedTable":
        return self.create(f"id INT, v INT, p {partition_type}", "p", options)

    def append(self, *ids: int, user: str | None = None) -> None:
        self.history.append(str(self.folder), user, list(ids))

    def ids(self, clause: str = "") -> list[int]:
        return [row[0] for row in self.rows(clause)]

    def retain(self, count: int, *args: object, expect: int = 0) -> dict:
        return self.maintd("expire", self, "--retain-last", count, "--older-than", "0s", *args, expect=expect)

    def sweep(self, *args: object, expect: int = 0) -> dict:
        eager = ("--older-than", "0s", "--force", "--max-delete-ratio", 1)
        return self.maintd("orphans", self, *eager, *args, expect=expect)

    def numbered(self, kind: str = "snapshot") -> list[int]:
        return sorted(int(path.name.split("-")[1]) for path in self.folder.glob(f"{kind}/{kind}-*"))

    def everything(self) -> dict[str, str]:
        """What Java reads from each snapshot, tag and position in a stream."""
        return dict(line.split("=") for line in self.history.readEverything(str(self.folder)).splitlines())

    def stored(self, *other_roots: Path) -> set[str]:
        """The names of the files that snapshots could need."""
        return {
            path.name
            for root in (self.folder, *other_roots)
            for path in root.rglob("*")
            if path.is_file() and path.relative_to(root).parts[0] not in METADATA_FOLDERS and path.suffix != ".crc"
        }

    def unneeded(self, *other_roots: Path) -> set[str]:
        return self.stored(*other_roots) - set(self.history.neededFiles(str(self.folder)).splitlines())

    def data_file(self, id: int) -> Path:
        return Path(self.spark.value(f"SELECT __paimon_file_path FROM {self} WHERE id = {id}").removeprefix("file:"))


def codes(skips: list[dict]) -> list[str]:
    return [skip["code"] for skip in skips]
