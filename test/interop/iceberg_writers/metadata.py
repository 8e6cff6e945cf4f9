"""Reads a table's metadata without Java or maintd, and changes it in place as another writer might have written it."""

import io
import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import fastavro
import pyarrow.parquet

from harness import avro
from iceberg_cleanup.helpers import local

STATUSES = ("existing", "added", "deleted")


@dataclass
class AvroFile:
    schema: dict
    header: dict
    records: list[dict]
    codec: str = "deflate"

    @classmethod
    def read(cls, location: str) -> "AvroFile":
        reader = fastavro.reader(io.BytesIO(local(location).read_bytes()))
        header = {key: value for key, value in reader.metadata.items() if not key.startswith("avro.")}
        return cls(json.loads(reader.metadata["avro.schema"]), header, list(reader))

    def write(self, location: str) -> None:
        written = io.BytesIO()
        fastavro.writer(written, self.schema, self.records, codec=self.codec, metadata=self.header)
        avro.replace(local(location), written.getvalue())

    def fields(self) -> list[dict]:
        """Those of the schema, at any depth."""
        return [node for node in objects_in(self.schema) if "name" in node and "type" in node and is_field(node)]

    def field(self, name: str) -> dict:
        [found] = [field for field in self.fields() if field["name"] == name]
        return found


def is_field(node: dict) -> bool:
    return node["type"] not in ("record", "fixed")


def objects_in(tree) -> list[dict]:
    if isinstance(tree, dict):
        return [tree, *objects_in(list(tree.values()))]
    return [found for item in tree for found in objects_in(item)] if isinstance(tree, list) else []


def current_file(t) -> Path:
    return local(t.metadata_file)


def read(t) -> dict:
    return json.loads(current_file(t).read_text())


def head(t) -> dict:
    document = read(t)
    return next(s for s in document["snapshots"] if s["snapshot-id"] == document["current-snapshot-id"])


def edit(t, change: Callable[[dict], None]) -> None:
    document = read(t)
    change(document)
    avro.replace(current_file(t), json.dumps(document).encode())


def edit_snapshots(t, change: Callable[[dict], None]) -> None:
    edit(t, lambda document: [change(snapshot) for snapshot in document["snapshots"]])


def edit_lists(t, change: Callable[[AvroFile], None]) -> None:
    for snapshot in read(t)["snapshots"]:
        file = AvroFile.read(snapshot["manifest-list"])
        change(file)
        file.write(snapshot["manifest-list"])


def edit_listed(t, change: Callable[[dict], None]) -> None:
    """Changes each record of each manifest list."""
    edit_lists(t, lambda file: [change(record) for record in file.records])


def edit_manifests(t, change: Callable[[AvroFile], None], every: int = 1) -> None:
    """Keeps the lengths in the manifest lists true."""
    lists = (AvroFile.read(snapshot["manifest-list"]) for snapshot in read(t)["snapshots"])
    for location in list(dict.fromkeys(record["manifest_path"] for file in lists for record in file.records))[::every]:
        file = AvroFile.read(location)
        change(file)
        file.write(location)
    edit_listed(t, lambda record: record.update(manifest_length=local(record["manifest_path"]).stat().st_size))


def edit_files(t, change: Callable[[dict], None]) -> None:
    """Changes the description of each data file and delete file."""
    edit_manifests(t, lambda file: [change(entry["data_file"]) for entry in file.records])


def check_figures(t) -> None:
    """Holds every figure of the head's manifests, list and summary to the files themselves."""
    snapshot = head(t)
    totals = dict.fromkeys(("data-files", "records", "files-size", "delete-files"), 0)
    for listed in AvroFile.read(snapshot["manifest-list"]).records:
        entries = AvroFile.read(listed["manifest_path"]).records
        assert listed["manifest_length"] == local(listed["manifest_path"]).stat().st_size
        for status, name in enumerate(STATUSES):
            rows = [entry["data_file"]["record_count"] for entry in entries if entry["status"] == status]
            assert (listed[f"{name}_files_count"], listed[f"{name}_rows_count"]) == (len(rows), sum(rows)), name
        for file in (entry["data_file"] for entry in entries if STATUSES[entry["status"]] != "deleted"):
            path = local(file["file_path"])
            assert file["file_size_in_bytes"] == path.stat().st_size
            assert file["record_count"] == pyarrow.parquet.read_metadata(path).num_rows
            totals["files-size"] += file["file_size_in_bytes"]
            totals["delete-files" if file.get("content") else "data-files"] += 1
            totals["records"] += 0 if file.get("content") else file["record_count"]
    for name, counted in totals.items():
        assert int(snapshot["summary"].get(f"total-{name}", counted)) == counted, name
