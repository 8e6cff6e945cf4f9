"""Java's libraries write the starting tables, and say what any state of a table reads as."""

import json
import socket
import tempfile
from pathlib import Path

from harness import java
from storage import Disk, Files

View = dict[str, str]  # The rows of each snapshot, tag and branch.
UNREADABLE = "unreadable"


class Judge:
    def __init__(self, folder: Path):
        self._folder = folder
        self._process = java.start(Path(__file__).with_name("Judge.java"), [], folder, "spark")
        self._port = int(self._process.wait_for_line("port ").split()[1])
        self._written: dict[tuple, Files] = {}

    def close(self) -> None:
        self._process.kill()

    def write(self, format: str, kind: str, location: str) -> Files:
        """The files of a new table, by their paths within it."""
        key = (format, kind, location if format == "iceberg" else "")  # Only Iceberg's files name their location.
        if key not in self._written:
            with tempfile.TemporaryDirectory(dir=self._folder) as folder:
                failure = self._ask("write", format, folder, location, kind)
                assert not failure, failure
                self._written[key] = Disk(Path(folder)).load()
        return self._written[key]

    def read(self, format: str, files: Files, location: str, metadata: str = "") -> View:
        with tempfile.TemporaryDirectory(dir=self._folder) as folder:
            Disk(Path(folder)).save(files)
            view = self._ask("read", format, folder, location, metadata)
        return {name: UNREADABLE if rows.startswith(UNREADABLE) else rows for name, rows in view.items()}

    def _ask(self, *words: str) -> dict[str, str]:
        with socket.create_connection(("127.0.0.1", self._port), timeout=600) as connection:
            connection.sendall(json.dumps(words).encode() + b"\n")
            with connection.makefile("rb") as reply:
                return json.load(reply)
