"""One form for rows from any reader, so that `==` compares them. README.md lists it by type."""

import math
import uuid
from collections.abc import Iterable
from datetime import UTC, date, datetime, time
from decimal import Decimal

import pyarrow as pa


def sort_rows(rows: Iterable[tuple]) -> list[tuple]:
    return sorted(rows, key=_order)


def from_gateway(value):
    """Decodes what SparkGateway.java sent."""
    match value:
        case list():
            return tuple(from_gateway(item) for item in value)
        case {"float": text}:
            return _float(float(text))
        case {"decimal": text}:
            return Decimal(text)
        case {"bytes": text}:
            return bytes.fromhex(text)
        case {"map": entries}:
            return tuple(sort_rows(from_gateway(entries)))
    return value


def arrow_rows(table: pa.Table) -> list[tuple]:
    """The sorted rows of an Arrow table, equal to what `Spark.rows` gives for the same data."""
    columns = [[_from_arrow(value, column.type) for value in column.to_pylist()] for column in table.columns]
    return sort_rows(zip(*columns, strict=True))


def _from_arrow(value, kind: pa.DataType):
    if value is None:
        return None
    if pa.types.is_map(kind):
        entries = ((_from_arrow(key, kind.key_type), _from_arrow(item, kind.item_type)) for key, item in value)
        return tuple(sort_rows(entries))
    match value:
        case dict():
            return tuple(_from_arrow(value[field.name], field.type) for field in kind)
        case list():
            return tuple(_from_arrow(item, kind.value_type) for item in value)
        case float():
            return _float(value)
        case datetime(tzinfo=None):
            return _timestamp(value)
        case datetime():
            return _timestamp(value.astimezone(UTC).replace(tzinfo=None)) + "Z"
        case date() | time() | uuid.UUID():
            return str(value)
    return value


def _timestamp(value: datetime) -> str:
    return value.isoformat(timespec="nanoseconds" if getattr(value, "nanosecond", 0) else "microseconds")


def _float(value: float) -> float | str:
    # NaN would differ from itself, and -0.0 would pass for 0.0.
    if math.isnan(value):
        return "NaN"
    return "-0.0" if value == 0 and math.copysign(1, value) < 0 else value


def _order(value) -> tuple:
    match value:
        case None:
            return (0,)
        case str():
            return (2, value)
        case bytes():
            return (3, value)
        case tuple():
            return (4, [_order(item) for item in value])
    return (1, value)
