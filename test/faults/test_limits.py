"""Input just past a stated limit is refused, within a cap on memory."""

import json
import os

import pytest

from jobs import COMPACT
from rig import CAPPED, Rig
from storage import Disk

MIB = 1 << 20


@pytest.fixture
def table(judge, tmp_path):
    def create(format: str) -> tuple[Rig, os.PathLike]:
        rig = Rig(tmp_path, judge, Disk(tmp_path / "disk"), format)
        rig.create("append")
        return rig, rig.storage.root / rig.prefix

    return create


def refused(rig: Rig, *args: object, codes: tuple = (1, 4)) -> str:
    outcome = rig.run(*args, under=CAPPED)
    assert outcome.code in codes, outcome
    return outcome.result["error"]["message"]


@pytest.mark.parametrize(
    ("format", "pattern", "limit"),
    [
        ("paimon", "snapshot/snapshot-*", 16 * MIB),
        ("paimon", "schema/schema-*", 64 * MIB),
        ("paimon", "manifest/manifest-list-*", 512 * MIB),
        ("iceberg", "metadata/v*.metadata.json", 1024 * MIB),
        ("iceberg", "metadata/snap-*", 1024 * MIB),
    ],
)
def test_a_file_that_is_too_large(table, format, pattern, limit):
    rig, folder = table(format)
    paths = list(folder.glob(pattern))
    for path in paths:
        os.truncate(path, limit + 1)
    message = refused(rig, *COMPACT)
    assert any(path.name in message for path in paths), message


def paimon_with_depth(folder, depth: int) -> None:
    path, type = folder / "schema/schema-0", "INT"
    for _ in range(depth):
        type = {"type": "ARRAY", "element": type}
    schema = json.loads(path.read_text())
    schema["fields"].append({"id": 3, "name": "deep", "type": type})
    path.write_text(json.dumps(schema | {"highestFieldId": 3}))


def iceberg_with_depth(folder, depth: int) -> None:
    path, type = folder / f"metadata/v{(folder / 'metadata/version-hint.text').read_text()}.metadata.json", "int"
    for level in range(depth):
        type = {"type": "list", "element-id": 5 + level, "element": type, "element-required": False}
    metadata = json.loads(path.read_text())
    metadata["schemas"][0]["fields"].append({"id": 4, "name": "deep", "required": False, "type": type})
    path.write_text(json.dumps(metadata | {"last-column-id": 4 + depth}))


@pytest.mark.parametrize(("format", "deepen"), [("paimon", paimon_with_depth), ("iceberg", iceberg_with_depth)])
def test_types_that_nest_too_deep(table, format, deepen):
    rig, folder = table(format)
    deepen(folder, 101)
    assert "100" in refused(rig, *COMPACT)


@pytest.mark.parametrize(
    ("args", "limit"),
    [
        (("compact", "--where", "(" * 101 + "id = 1" + ")" * 101), "100"),
        (("compact", "--sort=" + ",".join(["id"] * 33)), "32"),
        (("compact", "-o", "max-concurrent-file-group-rewrites=4097"), "096"),
        (("expire", "--parallelism", 513), "512"),
    ],
    ids=["parentheses", "sort keys", "tasks", "requests"],
)
def test_a_flag_past_its_limit(table, args, limit):
    rig, _ = table("iceberg")
    assert limit in refused(rig, *args, codes=(2,))
