"""The functions and options under test."""

from dataclasses import dataclass, field

from paimon_aggregates.helpers import Column, column

CHANGES = "+I +I +I +U -U -D"
POINT = "STRUCT<flag: BOOLEAN, labels: MAP<BOOLEAN, BOOLEAN>>"
ROWS = "ARRAY<STRUCT<k: INT, name: STRING, seq: INT, at: TIMESTAMP, tags: ARRAY<DOUBLE>, inner: STRUCT<x: INT>>>"
SHORT_ROWS = "ARRAY<STRUCT<k: INT, flag: BOOLEAN>>"
MANY_ROWS = "ARRAY<STRUCT<k: BIGINT, n: INT>>"
TYPED_ROWS = "ARRAY<STRUCT<s: STRING, d: DECIMAL(22, 4), at: TIMESTAMP, x: DOUBLE, n: INT>>"
TIMED = "STRUCT<v: INT, early: STRING, late: STRING>"

# Java's order of a hash set or map is no part of the value.
UNORDERED = {"test_unordered": "true"}
ELEMENTS = ["INT", "DOUBLE", "STRING", "DECIMAL(22, 4)", "TIMESTAMP"]
NESTED_ELEMENTS = ["BINARY", "ARRAY<DOUBLE>", "MAP<BOOLEAN, BOOLEAN>", POINT]

COLLECT = [
    *(column("collect", f"ARRAY<{kind}>") for kind in ELEMENTS + NESTED_ELEMENTS),
    *(column("collect", f"ARRAY<{kind}>", distinct="true", **UNORDERED) for kind in ELEMENTS),
    *(column("collect", f"ARRAY<{kind}>", distinct="true") for kind in NESTED_ELEMENTS),
]
MAPS = [column("merge_map", f"MAP<{kind}, {POINT}>") for kind in [*ELEMENTS, "BINARY"]]
NESTED = [
    column("nested_update", SHORT_ROWS),
    column("nested_update", SHORT_ROWS, count_limit=3),
    column("nested_update", ROWS, nested_key="k", **UNORDERED),
    column("nested_update", ROWS, nested_key="k, name", nested_key_null_strategy="IGNORE", **UNORDERED),
    column("nested_update", ROWS, nested_key="k", nested_sequence_field="seq,at", **UNORDERED),
]
PATCHED = [
    column("nested_partial_update", ROWS, nested_key="k", **UNORDERED),
    column("nested_partial_update", ROWS, nested_key="k,name", nested_key_null_strategy="ignore", **UNORDERED),
]
# These are compared in order too.
LIMITED = [
    column("nested_update", ROWS, nested_key="k", nested_sequence_field="seq", count_limit=2),
    column("nested_update", MANY_ROWS, nested_key="k", count_limit=27, test_varied="true"),
    column("nested_update", TYPED_ROWS, nested_key="s,d,at,x", count_limit=4),
    column("nested_update", SHORT_ROWS, count_limit=0),
]
BY_TIME = [
    column("merge_map_with_keytime", f"MAP<INT, {TIMED}>"),
    column("merge_map_with_keytime", f"MAP<BINARY, {TIMED}>", ts_field="early"),
]
SET_FUNCTIONS = ["rbm32", "rbm64", "hll_sketch", "theta_sketch"]
SETS = [column(function) for function in SET_FUNCTIONS]
RETRACTABLE = COLLECT + MAPS + NESTED + LIMITED
EVERYTHING = RETRACTABLE + PATCHED + BY_TIME + SETS


@dataclass
class Case:
    columns: list[Column]
    kinds: str = "+I +U"
    grouped: bool = False
    settings: dict = field(default_factory=dict)
    options: dict = field(default_factory=dict)
    # Whether newer runs must be merged without the oldest.
    incremental: bool = False


IGNORING = {"ignore-retract": "true"}
CASES = {
    "associative": Case(COLLECT + MAPS + NESTED + PATCHED + SETS, incremental=True),
    "retracted": Case(RETRACTABLE, CHANGES),
    "in groups": Case(EVERYTHING, grouped=True),
    "limited": Case(LIMITED),
    "by key time": Case(BY_TIME),
    "ignore-retract": Case(EVERYTHING, CHANGES, settings=IGNORING),
    "removing records": Case(EVERYTHING, "+I +I +U -D", options={"aggregation.remove-record-on-delete": "true"}),
    "by sequence field": Case(EVERYTHING, options={"sequence.field": "version"}),
    "commutative in groups": Case(COLLECT + SETS, grouped=True, incremental=True),
    "retracted in groups": Case(RETRACTABLE, CHANGES, grouped=True),
    "ignore-retract in groups": Case(EVERYTHING, CHANGES, grouped=True, settings=IGNORING),
    "collect with ignore-retract in groups": Case(COLLECT, grouped=True, settings=IGNORING),
}
