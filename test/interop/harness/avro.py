"""Avro container files, taken apart at their blocks."""

import io
import zlib
from collections.abc import Callable
from pathlib import Path

import fastavro
import zstandard

MAGIC = b"Obj\x01"
_COMPRESS: dict[str, Callable[[bytes], bytes]] = {
    "null": bytes,
    "deflate": lambda data: zlib.compress(data, wbits=-15),
    "zstandard": zstandard.compress,
}


def long(number: int) -> bytes:
    """A non-negative number, as both Avro and Thrift write it."""
    number, encoded = number * 2, bytearray()
    while number >= 0x80:
        encoded.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes(encoded + bytes([number]))


def cuts(data: bytes) -> list[bytes]:
    """The file cut at each place where a writer could have ended a block: after 0, 1, 2, ... of its records."""
    marker = data[-16:]
    reader = fastavro.block_reader(io.BytesIO(data))
    compress, found = _COMPRESS[reader.codec], []
    for block in reader:
        earlier, records = data[: block.offset], block.bytes_
        for count in range(block.num_records):
            packed = compress(records.getvalue()[: records.tell()])
            found.append(earlier + long(count) + long(len(packed)) + packed + marker if count else earlier)
            fastavro.schemaless_reader(records, reader.writer_schema)
    return found


def cut(path: Path, records: int) -> bytes:
    """Leaves a file with its first records, and returns what it held."""
    whole = path.read_bytes()
    replace(path, cuts(whole)[records])
    return whole


def edit(path: Path, change: Callable[[dict], None]) -> None:
    reader = fastavro.reader(io.BytesIO(path.read_bytes()))
    records, written = list(reader), io.BytesIO()
    for record in records:
        change(record)
    own = {key: value for key, value in reader.metadata.items() if not key.startswith("avro.")}
    fastavro.writer(written, reader.writer_schema, records, metadata=own)
    replace(path, written.getvalue())


def replace(path: Path, data: bytes) -> None:
    path.write_bytes(data)
    path.with_name(f".{path.name}.crc").unlink(missing_ok=True)  # Hadoop would hold the file to it.
