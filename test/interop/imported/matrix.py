"""Columns of every Parquet type, encoding and shape, and three writers of them."""

import random
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

ROWS, PAGE_ROWS = 1000, 250
NULL_ROWS = range(240, 510)  # which makes a page of only nulls

DELTA, LENGTHS, PREFIXES = "DELTA_BINARY_PACKED", "DELTA_LENGTH_BYTE_ARRAY", "DELTA_BYTE_ARRAY"
SPLIT, DICTIONARIES = "BYTE_STREAM_SPLIT", ("PLAIN_DICTIONARY", "RLE_DICTIONARY")
# What the specification allows beside PLAIN. None of the writers has a dictionary of booleans.
ENCODINGS = {
    "BOOLEAN": ("RLE",),
    "INT32": (*DICTIONARIES, DELTA, SPLIT),
    "INT64": (*DICTIONARIES, DELTA, SPLIT),
    "INT96": DICTIONARIES,
    "FLOAT": (*DICTIONARIES, SPLIT),
    "DOUBLE": (*DICTIONARIES, SPLIT),
    "BYTE_ARRAY": (*DICTIONARIES, LENGTHS, PREFIXES),
    "FIXED_LEN_BYTE_ARRAY": (*DICTIONARIES, PREFIXES, SPLIT),
}


@dataclass(frozen=True)
class Kind:
    sql: str
    arrow: pa.DataType
    make: Callable[[random.Random], object]


def any_integer(bits: int) -> Callable[[random.Random], int]:
    """Neighbours differ by more than the type holds."""
    return lambda r: r.getrandbits(bits) - 2 ** (bits - 1)


def any_float(r: random.Random) -> float:
    return r.choice([float("nan"), float("-inf"), -0.0]) if r.random() < 0.02 else r.randint(-(10**6), 10**6) / 8


KINDS = {
    "BOOLEAN": Kind("BOOLEAN", pa.bool_(), lambda r: r.random() < 0.2),
    "INT32": Kind("INT", pa.int32(), any_integer(32)),
    "INT64": Kind("BIGINT", pa.int64(), any_integer(64)),
    "INT96": Kind("TIMESTAMP", pa.timestamp("us", "UTC"), any_integer(52)),
    "FLOAT": Kind("FLOAT", pa.float32(), any_float),
    "DOUBLE": Kind("DOUBLE", pa.float64(), any_float),
    "BYTE_ARRAY": Kind("STRING", pa.string(), lambda r: "é/" * r.randrange(4) + r.randbytes(r.randrange(9)).hex()),
    "FIXED_LEN_BYTE_ARRAY": Kind(
        "DECIMAL(38, 10)", pa.decimal128(38, 10), lambda r: Decimal(f"{any_integer(90)(r)}E-10")
    ),
}
SHAPES = ("required", "optional", "list", "struct")


@dataclass(frozen=True)
class Column:
    physical: str
    encoding: str
    shape: str

    @property
    def name(self) -> str:
        return f"{self.physical}__{self.encoding}__{self.shape}".lower()

    @property
    def is_flat(self) -> bool:
        return self.shape in ("required", "optional")

    @property
    def trips_paimon(self) -> bool:
        """Whether Paimon's reader fails on the input. It must still read the output."""
        return (self.physical, self.encoding) == ("BYTE_ARRAY", PREFIXES) and not self.is_flat

    @property
    def leaf_path(self) -> str:
        return self.name + {"list": ".list.element", "struct": ".items.list.element"}.get(self.shape, "")

    @property
    def declaration(self) -> str:
        spelling = {
            "required": "{} NOT NULL",
            "optional": "{}",
            "list": "ARRAY<{}>",
            "struct": "STRUCT<items: ARRAY<{}>>",
        }
        return f"{self.name} {spelling[self.shape].format(KINDS[self.physical].sql)}"

    @property
    def field(self) -> pa.Field:
        leaf = KINDS[self.physical].arrow
        nested = {"list": pa.list_(leaf), "struct": pa.struct([("items", pa.list_(leaf))])}
        return pa.field(self.name, nested.get(self.shape, leaf), nullable=self.shape != "required")

    def values(self, seed: int) -> list:
        r, make = random.Random(f"{seed} {self.name}"), KINDS[self.physical].make
        few = [make(r) for _ in range(20)]

        def leaf():
            return r.choice(few) if self.encoding in DICTIONARIES else make(r)

        def maybe(value):
            return None if r.random() < 0.15 else value

        def row():
            if self.is_flat:
                return leaf()
            items = [maybe(leaf()) for _ in range(r.randrange(4))]
            return items if self.shape == "list" else {"items": maybe(items)}

        if self.shape == "required":
            return [row() for _ in range(ROWS)]
        return [None if n in NULL_ROWS else maybe(row()) for n in range(ROWS)]


def all_columns() -> list[Column]:
    return [
        Column(physical, encoding, shape)
        for physical, encodings in ENCODINGS.items()
        for encoding in ("PLAIN", *encodings)
        for shape in SHAPES
    ]


def rows_of(columns: list[Column], file: int) -> pa.Table:
    schema = pa.schema([("id", pa.int32()), *(column.field for column in columns)])
    return pa.table([range(file * ROWS, (file + 1) * ROWS), *(column.values(file) for column in columns)], schema)


class JavaWriter:
    """parquet-java, which writes everything."""

    def __init__(self, version: int):
        self.page_version = version
        self.columns = all_columns()

    def write(self, spark, rows: pa.Table, path: Path) -> None:
        plain = path.with_suffix(".plain")
        pq.write_table(rows, plain, use_deprecated_int96_timestamps=True, store_schema=False)
        encodings = {"id": "PLAIN"} | {column.name: column.encoding for column in self.columns}
        java = spark.load(Path(__file__).with_name("Encodings.java"))
        java.rewrite(str(plain), str(path), self.page_version, PAGE_ROWS, encodings)
        plain.unlink()


class ArrowWriter:
    def __init__(self, version: int):
        self.page_version = version
        self.columns = [column for column in all_columns() if column.encoding != "PLAIN_DICTIONARY"]

    def write(self, spark, rows: pa.Table, path: Path) -> None:
        pq.write_table(
            rows,
            path,
            compression="zstd",
            data_page_version=f"{self.page_version}.0",
            data_page_size=1,  # so that each batch is a page
            write_batch_size=PAGE_ROWS,
            use_dictionary=[c.leaf_path for c in self.columns if c.encoding in DICTIONARIES],
            column_encoding={c.leaf_path: c.encoding for c in self.columns if c.encoding not in DICTIONARIES},
            use_deprecated_int96_timestamps=True,
        )


class DuckWriter:
    """DuckDB picks encodings itself, by its PARQUET_VERSION and by how many values differ.

    It has no INT96, no required columns and no pages of version 2.
    """

    page_version = 1

    def __init__(self, version: int):
        self.version = version
        dictionary = DICTIONARIES[version - 1]
        newer = {"INT32": DELTA, "INT64": DELTA, "FLOAT": SPLIT, "DOUBLE": SPLIT, "BYTE_ARRAY": LENGTHS}
        other = newer if version == 2 else {}
        self.columns = [
            column
            for column in all_columns()
            if column.physical != "INT96" and column.shape != "required"
            if column.encoding == other.get(column.physical, "PLAIN")
            or (column.encoding == dictionary and column.physical in newer)
        ]

    def write(self, spark, rows: pa.Table, path: Path) -> None:
        options = f"PARQUET_VERSION V{self.version}, COMPRESSION zstd, DICTIONARY_SIZE_LIMIT 100"
        with duckdb.connect(config={"autoinstall_known_extensions": False, "threads": 1}) as db:
            db.register("given", rows)
            db.sql(f"COPY given TO '{path}' ({options})")


WRITERS = {"java": JavaWriter, "pyarrow": ArrowWriter, "duckdb": DuckWriter}
