"""Seeded random histories, written and read by Java, under every merge engine."""

from dataclasses import dataclass, field

import pytest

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
    # Whether newer runs are merged without the oldest.
    incremental: bool = False
    # Whether one record can stand for a key's history under any later write.
    lasting: bool = True
    # Whether pypaimon-rust implements the options.
    rust: bool = False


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
RUNS = [(name, 1) for name in CASES] + [
    pytest.param(name, seed, marks=pytest.mark.full)
    for name in CASES | MORE_CASES
    for seed in (1, 2)
    if seed > 1 or name not in CASES
]


@pytest.mark.parametrize(("name", "seed"), RUNS)
def test_java_reads_the_same_rows_through_every_compaction(table, twin, name, seed):
    case = (CASES | MORE_CASES)[name]
    seeds = iter(range(1000 * seed, 1000 * seed + 1000))

    def write(commits: int, rows: int, keys: range, kinds: str = case.kinds) -> list[str]:
        chosen = next(seeds)
        for each in table, twin:
            each.write(chosen, commits, rows, keys, kinds)
        shown = table.read()
        assert shown and (shown == twin.read() or not case.lasting)
        return shown

    for each in table, twin:
        columns = f"id INT, {case.columns}, renamed STRING, dropped STRING, widened INT"
        each.create(columns, options={"num-sorted-run.compaction-trigger": "3", "num-levels": "6", **case.options})
    write(1, 2000, range(40, 20_000), "+I")
    before = write(3, 40, range(80))
    assert table.compact("--full", "-o", "target-file-size=64KiB")["files_removed"] == 4
    assert (table.read(), table.levels()) == (before, {5})

    for turn in range(2):
        if turn == 1:
            for each in table, twin:
                each.java.changeSchema(str(each.folder))
        before = write(3, 40, range(120))
        assert table.compact()["snapshot_ids"]
        assert table.read() == before
        assert (table.levels() != {5}) == case.incremental

    before = write(2, 40, range(120))
    assert table.compact("--full")["snapshot_ids"]
    assert (table.read(), table.levels()) == (before, {5})
    assert table.compact("--full")["snapshot_ids"] == []
    if case.rust:
        assert table.rust_rows() == table.spark.rows(f"SELECT * FROM {table.system('ro')}") == twin.rows()

    before = write(2, 40, range(120))
    table.java.compactAndExpire(str(table.folder))
    assert table.read() == before


def test_first_row_shows_what_it_does_after_javas_compaction(table, twin):
    for each in table, twin:
        each.create(f"id INT, v STRING, {NESTED}", options={"merge-engine": "first-row", "ignore-delete": "true"})
    for seed, (commits, rows, keys) in enumerate([(2, 2000, range(5000)), (1, 40, range(80)), (3, 40, range(-40, 80))]):
        shown = table.read() if seed else []
        for each in table, twin:
            each.write(seed, commits, rows, keys, CHANGES)
        twin.java.compactAndExpire(str(twin.folder))

        table.compact()

        assert table.read() == twin.read() and set(shown) < set(table.read())
        assert table.levels() == {5}


@pytest.mark.parametrize(
    "types",
    [
        ["STRING", "DECIMAL(22, 4)", "TIMESTAMP"],
        pytest.param(["DOUBLE", "BOOLEAN", "DATE"], marks=pytest.mark.full),
        pytest.param(["BINARY", "TINYINT", "DECIMAL(9, 3)"], marks=pytest.mark.full),
    ],
    ids="-".join,
)
def test_keys_of_any_type_are_in_javas_order(table, types):
    columns = ", ".join(f"k{i} {kind}" for i, kind in enumerate(types))
    table.create(f"{columns}, v INT, p INT", "p", {"primary-key": "k0,p,k1,k2", "bucket": "2"})
    table.write(1, 4, 600, range(1000), CHANGES)
    before = table.read()

    table.compact("--full")

    assert (table.read(), table.levels()) == (before, {5})
    table.write(2, 1, 600, range(1000), CHANGES)
    before = table.read()
    table.java.compactAndExpire(str(table.folder))
    assert table.read() == before and len({row.split(" v=")[0] + row[-3:] for row in before}) == len(before)
