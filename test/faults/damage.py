"""Ways to damage a file. Each gives the new content, or None if it is not for that kind of file."""

import functools
import io
import json
import random
import re
import struct
import zlib

import fastavro
import pyarrow.parquet as pq
import zstandard

from harness.avro import long

MIB = 1 << 20
BOMB_MIB = 4096
DEPTH = 200_000
SYNC = b"0123456789abcdef"


def _avro_header(data: bytes, changes: dict[str, str]) -> bytes:
    metadata = fastavro.reader(io.BytesIO(data)).metadata | changes
    texts = (text.encode() for pair in metadata.items() for text in pair)
    return b"Obj\x01" + long(len(metadata)) + b"".join(long(len(text)) + text for text in texts) + b"\0" + SYNC


def _avro(data: bytes, changes: dict[str, str], count: int, block: bytes, size: int | None = None) -> bytes | None:
    if not data.startswith(b"Obj\x01"):
        return None
    return _avro_header(data, changes) + long(count) + long(size or len(block)) + block + SYNC


@functools.cache
def _deflated_zeros() -> bytes:
    deflater = zlib.compressobj(wbits=-15)
    return (deflater.compress(bytes(MIB)) + deflater.flush(zlib.Z_FULL_FLUSH)) * BOMB_MIB + deflater.flush()


def empty(data: bytes, dice: random.Random) -> bytes:
    return b""


def truncated(data: bytes, dice: random.Random) -> bytes:
    return data[: dice.randrange(len(data))]


def flipped(data: bytes, dice: random.Random) -> bytes:
    at = dice.randrange(len(data))
    return data[:at] + bytes([data[at] ^ 1 << dice.randrange(8)]) + data[at + 1 :]


def huge_number(data: bytes, dice: random.Random) -> bytes:
    number = dice.choice([long(2**31 - 1), long(2**62), b"\x7f\xff\xff\xff", b"\xff\xff\xff\x7f"])
    at = dice.randrange(max(1, len(data) - len(number)))
    return data[:at] + number + data[at + len(number) :]


def huge_block(data: bytes, dice: random.Random) -> bytes | None:
    return _avro(data, {}, 1, b"x", size=dice.choice([2**31 - 1, 2**40]))


def huge_count(data: bytes, dice: random.Random) -> bytes | None:
    return _avro(data, {"avro.codec": "null"}, dice.choice([2**31 - 1, 2**40]), bytes(100))


def huge_footer(data: bytes, dice: random.Random) -> bytes | None:
    after = {b"PAR1": 4, b"PFA1": 8}.get(data[-4:])
    return after and data[: -after - 4] + struct.pack("<i", 2**31 - 1) + data[-after:]


def huge_page(data: bytes, dice: random.Random) -> bytes | None:
    """The first page claims to unpack to just under the limit. The file keeps its size and its offsets."""
    if not data.startswith(b"PAR1"):
        return None
    sizes = re.match(rb"(?s)PAR1\x15.\x15([\x80-\xff]*.)", data)
    claim = long(2**30 - 1)
    end = 4 + pq.read_metadata(io.BytesIO(data)).row_group(0).column(0).total_compressed_size
    return data[:7] + claim + data[sizes.end() : end - len(claim) + len(sizes[1])] + data[end:]


def deflate_bomb(data: bytes, dice: random.Random) -> bytes | None:
    if data.startswith(b"{"):
        return b"\x1f\x8b\x08" + bytes(7) + _deflated_zeros() + bytes(8)
    return _avro(data, {"avro.codec": "deflate"}, 1, _deflated_zeros())


def zstd_bomb(data: bytes, dice: random.Random) -> bytes | None:
    return _avro(data, {"avro.codec": "zstandard"}, 1, zstandard.compress(bytes(4 * MIB)) * (BOMB_MIB // 4))


def snappy_bomb(data: bytes, dice: random.Random) -> bytes | None:
    return _avro(data, {"avro.codec": "snappy"}, 1, b"\xff\xff\xff\xff\x07" + bytes(20))


def nested(data: bytes, dice: random.Random) -> bytes | None:
    if data.startswith(b"{"):
        return json.dumps(json.loads(data))[:-1].encode() + b', "deep": ' + b"[" * DEPTH + b"]" * DEPTH + b"}"
    if data.startswith(b"PAR1"):
        (size,) = struct.unpack("<i", data[-8:-4])
        return data[: -8 - size] + b"\xfc" * size + data[-8:]  # Each byte opens a Thrift struct.
    schema = '{"type": "array", "items": ' * DEPTH + '"int"' + "}" * DEPTH
    return _avro(data, {"avro.schema": schema, "avro.codec": "null"}, 1, b"\0")


AT_RANDOM = (truncated, flipped, huge_number)
AIMED = (
    *(empty, huge_block, huge_count, huge_footer, huge_page),
    *(deflate_bomb, zstd_bomb, snappy_bomb, nested),
)
