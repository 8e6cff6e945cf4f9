"""Runs an expiry with its state present, lost, stale, damaged, or from another table."""

import contextlib
import itertools
import shutil
import sqlite3
from collections.abc import Callable, Iterator
from pathlib import Path

from harness.maintd import Maintd

KINDS = ("present", "lost", "stale", "foreign", "damaged")


class States:
    """Follows one table through its rounds of expiry."""

    def __init__(self, maintd: Maintd, first: int):
        """`first` chooses the kind of state for the first real expiry. Later rounds take the next kinds."""
        self._maintd = maintd
        self._present = maintd.folder / maintd.config["state_dir"]
        self._kinds = itertools.islice(itertools.cycle(KINDS), first, None)
        self._copies = itertools.count()
        self._stale: Path | None = None
        self._foreign: Path | None = None

    def learn_another_table(self, name: object) -> None:
        """Makes the foreign state, as that of the table to be followed."""
        self._foreign = self._new_folder()
        with self._using(self._foreign):
            self._maintd("expire", name, "--retain-last", 1, "--older-than", "0s", "--dry-run")
        assert _facts(self._foreign) > 0

    def expire(self, run: Callable[..., dict]) -> dict:
        """`run(*flags)` expires the table. Its dry runs, and then the real one, must all name the same files."""
        with self._using(self._new_folder()) as lost:
            expected = _removal(run("--dry-run"))
        for kind in KINDS:
            with self._using(self._make(kind)):
                assert _removal(run("--dry-run")) == expected, f"with the state {kind}"
        assert _facts(lost) > 0 or not expected[0], "the state has no part in this test"
        self._stale = self._stale or lost
        kind = next(self._kinds)
        with self._using(self._make(kind)):
            result = run()
        assert _removal(result) == expected, f"the real run, with the state {kind}"
        return result

    def _make(self, kind: str) -> Path:
        if kind == "present":
            return self._present
        folder = self._new_folder()
        if source := {"stale": self._stale, "foreign": self._foreign, "damaged": self._present}.get(kind):
            shutil.copytree(source, folder)
        if kind == "damaged":
            with contextlib.closing(sqlite3.connect(folder / "state.db")) as db, db:
                db.execute("UPDATE facts SET packed = (SELECT min(packed) FROM facts)")
        return folder

    def _new_folder(self) -> Path:
        return self._maintd.folder / f"state-{next(self._copies)}"

    @contextlib.contextmanager
    def _using(self, folder: Path) -> Iterator[Path]:
        usual = self._maintd.config["state_dir"]
        self._maintd.config["state_dir"] = str(folder)
        try:
            yield folder
        finally:
            self._maintd.config["state_dir"] = usual


def _removal(result: dict) -> tuple[list[str], list[str], int]:
    snapshots = sorted(f"{snapshot.get('branch')} {snapshot['id']}" for snapshot in result["snapshots"])
    return snapshots, sorted(file["path"] for file in result["files"]), result["files_deleted"]


def _facts(folder: Path) -> int:
    if not (folder / "state.db").exists():
        return 0
    with contextlib.closing(sqlite3.connect(folder / "state.db")) as db:
        return db.execute("SELECT count(*) FROM facts").fetchone()[0]
