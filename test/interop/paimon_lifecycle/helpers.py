"""What the tests of partition expiry and of tags share."""

import json
import shutil
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any


def ago(**span: float) -> datetime:
    return datetime.now(UTC) - timedelta(**span)


@dataclass
class Folder:
    """A table of (id, dt, dt1) outside any catalog. A row is the text `id|dt|dt1`."""

    java: Any
    path: Path

    def __str__(self) -> str:
        return str(self.path)

    def create(self, partition_keys: list[str], options: dict[str, str]) -> "Folder":
        self.java.create(str(self), partition_keys, options)
        return self

    def copy(self, path: Path) -> "Folder":
        return Folder(self.java, shutil.copytree(self.path, path))

    def write(self, *rows: str, overwrite: bool = False, hours_ago: int = 0) -> None:
        self.java.write(str(self), "\n".join(rows), overwrite, hours_ago)

    def read(self, options: dict[str, str] | None = None) -> list[str]:
        return self.java.read(str(self), options or {}).splitlines()

    def tags(self) -> list[str]:
        return self.java.tags(str(self)).splitlines()

    def edit(self, file: str, **changes: object) -> None:
        path = self.path / file
        path.write_text(json.dumps(json.loads(path.read_text()) | changes))

    def set(self, options: dict[str, str]) -> None:
        current = json.loads((self.path / "schema/schema-0").read_text())["options"]
        self.edit("schema/schema-0", options=current | options)

    def snapshots(self) -> list[dict]:
        found = (json.loads(path.read_text()) for path in self.path.glob("snapshot/snapshot-*"))
        return sorted(found, key=lambda snapshot: snapshot["id"])

    def contents(self) -> dict[Path, bytes]:
        return {path.relative_to(self.path): path.read_bytes() for path in self.path.rglob("*") if path.is_file()}
