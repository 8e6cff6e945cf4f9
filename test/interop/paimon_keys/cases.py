"""The merge engines and their options, as tables to write random histories to."""

import re
from dataclasses import dataclass, field

CHANGES = "+I +I +U -U -D"
NESTED = "tags ARRAY<STRING>, point STRUCT<x: DOUBLE, labels: MAP<STRING, ARRAY<INT>>>"
NUMBERS = [
    "TINYINT",
    "SMALLINT",
    "INT",
    "BIGINT",
    "FLOAT",
    "DOUBLE",
    "DECIMAL(9, 3)",
    "DECIMAL(18, 2)",
    "DECIMAL(22, 4)",
]
ORDERED = ["INT", "DOUBLE", "STRING", "BINARY", "DATE", "TIMESTAMP", "DECIMAL(22, 4)"]
PICKERS = ["first_value", "first_non_null_value", "first_not_null_value", "last_value", "last_non_null_value"]


@dataclass
class Case:
    columns: str
    options: dict = field(default_factory=dict)
    kinds: str = "+I +U"
    # Whether newer runs can always be merged without the oldest.
    incremental: bool = False
    # Whether one record can stand for a key's history under any later write.
    lasting: bool = True
    # Whether pypaimon-rust implements the options.
    rust: bool = False

    def rounded_columns(self) -> list[str]:
        """The sums and products of floats, which depend on how the runs are grouped."""
        floats = re.findall(r"(\w+) (?:FLOAT|DOUBLE)", self.columns)
        return [name for name in floats if self.options.get(f"fields.{name}.aggregate-function") in ("sum", "product")]


def aggregates(functions: list[tuple[str, str]], settings: dict | None = None) -> tuple[str, dict]:
    """A column c0, c1 ... for each pair of function and type, and their options."""
    options = {}
    for i, (function, _) in enumerate(functions):
        for name, value in {"aggregate-function": function, **(settings or {})}.items():
            options[f"fields.c{i}.{name}"] = value
    return ", ".join(f"c{i} {kind}" for i, (_, kind) in enumerate(functions)), options


def aggregation(functions, settings=None, options=None, extra="", **traits) -> Case:
    columns, fields = aggregates(functions, settings)
    return Case(columns + extra, {"merge-engine": "aggregation", **fields, **(options or {})}, **traits)


def groups(functions=(), settings=None, options=None, **traits) -> Case:
    columns, fields = aggregates(list(functions) or [("sum", "INT")], settings)
    members = ",".join(f"c{i}" for i in range(len(functions) or 1))
    return Case(
        f"a STRING, version INT, b ARRAY<INT>, {columns}, version_hi INT, version_lo INT, free STRING",
        {
            "merge-engine": "partial-update",
            "fields.version.sequence-group": "a,b",
            "fields.version_hi,version_lo.sequence-group": members,
            **(fields if functions else {}),
            **(options or {}),
        },
        **traits,
    )


EXACT = [(f, kind) for f in ("sum", "product") for kind in NUMBERS[:4]] + [("sum", "DECIMAL(9, 3)")]
EXTREMES = [(f, kind) for f in ("min", "max") for kind in ORDERED] + [("bool_and", "BOOLEAN"), ("bool_or", "BOOLEAN")]
POSITIONAL = [(f, kind) for f in PICKERS for kind in ("STRING", "ARRAY<INT>")] + [("listagg", "STRING")]
RETRACTABLE = [("sum", kind) for kind in NUMBERS] + [("product", kind) for kind in NUMBERS[:6]]
PARTIAL = {"merge-engine": "partial-update"}
VERSIONS = "version INT, version_2 INT, v STRING"

CASES = {
    "deduplicate": Case(f"v STRING, {NESTED}", kinds=CHANGES, incremental=True, rust=True),
    "sequence field": Case(VERSIONS, {"sequence.field": "version"}, CHANGES, incremental=True, rust=True),
    "partial update": Case(f"a INT, b STRING, {NESTED}", PARTIAL, incremental=True, rust=True),
    "sequence groups with retractions": groups(kinds=CHANGES),
    "associative aggregates": aggregation(EXACT + EXTREMES + POSITIONAL, incremental=True),
    "retracted aggregates": aggregation([*RETRACTABLE, ("last_value", "INT")], kinds=CHANGES),
}
MORE_CASES = {
    "descending sequence fields": Case(
        VERSIONS,
        {"sequence.field": "version, version_2", "sequence.field.sort-order": "descending"},
        CHANGES,
        incremental=True,
    ),
    "ignore-delete": Case("v STRING", {"ignore-delete": "true"}, CHANGES, incremental=True),
    "input changelog": Case("v STRING", {"changelog-producer": "input"}, CHANGES, incremental=True, rust=True),
    "thin": Case("v STRING", {"data-file.thin-mode": "true"}, CHANGES, incremental=True, rust=True),
    "partial update by sequence field": Case(VERSIONS, {**PARTIAL, "sequence.field": "version"}, lasting=False),
    "partial update removing records": Case(
        f"a INT, {NESTED}", {**PARTIAL, "partial-update.remove-record-on-delete": "true"}, CHANGES
    ),
    "sequence groups": groups(incremental=True),
    "sequence groups removing records": groups(
        options={"partial-update.remove-record-on-sequence-group": "version"}, kinds=CHANGES
    ),
    "commutative aggregates in groups": groups(EXACT + EXTREMES, incremental=True),
    "positional aggregates in groups": groups(POSITIONAL, lasting=False),
    # Java's writer can itself merge retractions into an integer product of zero, on which its reader fails.
    "retracted aggregates in groups": groups(
        [each for each in RETRACTABLE if each not in EXACT[4:8]], kinds=CHANGES, lasting=False
    ),
    "rounded aggregates": aggregation([(f, kind) for f in ("sum", "product") for kind in NUMBERS[4:]]),
    "distinct lists": aggregation([("listagg", "STRING")], {"distinct": "true", "list-agg-delimiter": "|"}),
    "ignore-retract": aggregation(EXACT + EXTREMES, {"ignore-retract": "true"}, kinds=CHANGES),
    "aggregation removing records": aggregation(
        EXACT + EXTREMES, options={"aggregation.remove-record-on-delete": "true"}, kinds="+I +I +U -D"
    ),
    "aggregation by sequence field": aggregation(
        EXACT + POSITIONAL, options={"sequence.field": "version"}, extra=", version INT", lasting=False
    ),
}
