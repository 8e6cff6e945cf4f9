"""Tables with blob and vector columns, and what must hold for their files."""

from pathlib import Path

from paimon.helpers import Table
from paimon_vectors.tables import EVOLUTION

BLOB = "BINARY COMMENT '__BLOB_FIELD'"
DESCRIPTOR = "BINARY COMMENT '__BLOB_DESCRIPTOR_FIELD'"
VIEW = "BINARY COMMENT '__BLOB_VIEW_FIELD'"
VECTOR = "ARRAY<FLOAT> COMMENT '__VECTOR_FIELD;2'"
KEYED = {"primary-key": "id", "bucket": "1"}
VECTOR_FILES = {**EVOLUTION, "vector.file.format": "parquet"}

MEDIA = f"id INT, picture {BLOB}, v INT, embedding {VECTOR}"


def picture(id: int) -> bytes | None:
    return None if id % 5 == 4 else f"picture {id}".encode() * (id + 1)


def binary(value: bytes | None) -> str:
    return "CAST(NULL AS BINARY)" if value is None else f"X'{bytes(value).hex()}'"


def vector(id: int) -> str:
    return f"array({id}F, -0.5F)"


def media_row(id: int) -> tuple:
    return (id, picture(id), id * 10, (float(id), -0.5))


def add_media(table: Table, *id_ranges: range, more: str = "") -> None:
    """Commits the rows of MEDIA for each range. `more` has the values of further columns."""
    for ids in id_ranges:
        table.insert(", ".join(f"({id}, {binary(picture(id))}, {id * 10}, {vector(id)}{more})" for id in ids))


def descriptor(table: Table, file: Path, offset: int, length: int) -> str:
    return binary(table.spark.jvm.org.apache.paimon.data.BlobDescriptor(file.as_uri(), offset, length).serialize())


def is_dedicated(path: object) -> bool:
    name = Path(str(path)).name
    return not name.startswith(".") and (name.endswith(".blob") or ".vector." in name)


def dedicated(table: Table) -> tuple[list[tuple], dict[Path, bytes]]:
    """The manifest entries of the blob and vector files, and their bytes."""
    entries = table.files("file_path, first_row_id, record_count, max_sequence_number, write_cols")
    stored = {path: content for path, content in table.contents().items() if is_dedicated(path)}
    return [entry for entry in entries if is_dedicated(entry[0])], stored


def ordinary(table: Table, columns: str = "first_row_id, record_count") -> list[tuple]:
    return sorted(entry[1:] for entry in table.files(f"file_path, {columns}") if not is_dedicated(entry[0]))


def clean_up(table: Table) -> None:
    """Removes all that maintd takes for unneeded, and wants it to find no damage."""
    table.maintd("expire", table, "--retain-last", "1", "--older-than", "0")
    table.maintd("orphans", table, "--older-than", "0", "--force")
    table.maintd("check", table)
