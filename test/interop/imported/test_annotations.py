"""A file that stores a column otherwise than the format's writers do is read as Java reads it."""

import struct
from datetime import UTC, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from harness.spark import SparkError
from imported.tables import Imported

FORMATS = ("iceberg", "paimon")
MICROS = [1_700_000_000_123_456, -1500]
SHOWN = ["2023-11-14T22:13:20.123456Z", "1969-12-31T23:59:59.998500Z"]
NANOS = [1_700_000_000_123_456_789, -1500]
NANOS_SHOWN = ["2023-11-14T22:13:20.123456Z", "1969-12-31T23:59:59.999998Z"]
MILLIS = [1_700_000_000_123, -1500]
MILLIS_SHOWN = ["2023-11-14T22:13:20.123000Z", "1969-12-31T23:59:58.500000Z"]
DAY, EPOCH_DAY = 86_400 * 10**9, 2_440_588  # in nanoseconds; the Julian day of 1970-01-01
PRICES = [Decimal("1.25"), Decimal("-3.00")]

# The table's type, the file's type, two values in the file, and what Java shows for them.
IN_BOTH = [
    ("TIMESTAMP", pa.int64(), MICROS, SHOWN),
    ("TIMESTAMP", pa.timestamp("us"), MICROS, SHOWN),
    ("DATE", pa.int32(), [5, -5], ["1970-01-06", "1969-12-27"]),
    ("INT", pa.date32(), [5, -5], [5, -5]),
    ("INT", pa.int8(), [5, -5], [5, -5]),
    ("BIGINT", pa.int16(), [5, -5], [5, -5]),
    ("DOUBLE", pa.float32(), [0.5, -2.25], [0.5, -2.25]),
    ("DECIMAL(20, 2)", pa.decimal128(4, 2), PRICES, PRICES),
    ("STRING", pa.json_(), ['"b"', "1"], ['"b"', "1"]),
]
OTHER_UNIT = ("TIMESTAMP", pa.timestamp("ms", "UTC"), MILLIS, MILLIS_SHOWN)
BYTES = [
    ("STRING", pa.binary(), ["é".encode(), b"a"], ["é", "a"]),
    ("BINARY", pa.string(), ["é", "a"], ["é".encode(), b"a"]),
]
IN_ICEBERG_ROWS = [
    OTHER_UNIT,
    ("BIGINT", pa.timestamp("us"), MICROS, MICROS),
    ("BINARY", pa.binary(2), [b"\xff\0", b"ab"], [b"\xff\0", b"ab"]),
]
IN_ICEBERG_BATCHES = [OTHER_UNIT, *BYTES, ("INT", pa.uint8(), [200, 5], [200, 5])]
IN_PAIMON = [
    *BYTES,
    ("TINYINT", pa.uint8(), [200, 5], [-56, 5]),
    ("SMALLINT", pa.int64(), [70_000, -5], [4464, -5]),
    ("INT", pa.uint32(), [2**32 - 1, 5], [-1, 5]),
    ("INT", pa.int64(), [7, -(2**31)], [7, -(2**31)]),
    ("BIGINT", pa.uint32(), [2**32 - 1, 5], [2**32 - 1, 5]),
    ("FLOAT", pa.float64(), [2.0**24 + 1, -0.5], [2.0**24, -0.5]),
    ("DECIMAL(9, 2)", pa.int32(), [125, -300], PRICES),
    ("DECIMAL(20, 2)", pa.int64(), [125, -300], PRICES),
    ("BINARY", pa.decimal128(4, 2), PRICES, [b"\0\x7d", b"\xfe\xd4"]),
]
IN_PAIMON_PLAIN = [OTHER_UNIT, ("TIMESTAMP", pa.timestamp("ns", "UTC"), NANOS, NANOS_SHOWN)]


def numbered(columns: dict) -> pa.Table:
    rows = len(next(iter(columns.values())))
    return pa.table({"id": pa.array(range(rows), pa.int32()), **columns})


@pytest.mark.parametrize(
    ("format", "vectorized", "dictionary", "cases"),
    [
        pytest.param("iceberg", False, False, IN_BOTH + IN_ICEBERG_ROWS, id="iceberg-rows"),
        pytest.param("iceberg", False, True, IN_BOTH, id="iceberg-dictionary", marks=pytest.mark.full),
        pytest.param("iceberg", True, False, IN_ICEBERG_BATCHES, id="iceberg-batches", marks=pytest.mark.full),
        pytest.param("paimon", True, False, IN_BOTH + IN_PAIMON + IN_PAIMON_PLAIN, id="paimon"),
        pytest.param("paimon", True, True, IN_BOTH + IN_PAIMON, id="paimon-dictionary", marks=pytest.mark.full),
    ],
)
def test_other_annotations_are_read_as_java_reads_them(spark, maintd, format, vectorized, dictionary, cases):
    names = [f"c{n}" for n in range(len(cases))]
    table = Imported(spark, maintd, format, ", ".join(["id INT", *(f"c{n} {c[0]}" for n, c in enumerate(cases))]))
    stored = numbered({f"c{n}": pa.array([*values, None], kind) for n, (_, kind, values, _) in enumerate(cases)})
    for _ in range(2):
        table.write(stored, use_dictionary=dictionary)
    want = [(row, *([*shown, None][row] for *_, shown in cases)) for row in (0, 0, 1, 1, 2, 2)]
    assert table.rows(vectorized=vectorized) == want

    assert table.compact()["files_removed"] == 2

    assert table.rows() == table.rows(vectorized=False) == want
    table.assert_true_metrics(names)


@pytest.mark.parametrize("format", FORMATS)
def test_int96_is_cut_as_java_cuts_it(spark, maintd, format, tmp_path):
    """Before 1970, Hive counts on from the start of a day, and pyarrow back from its end."""
    as_pyarrow, as_hive = struct.pack("<qi", -2500, EPOCH_DAY), struct.pack("<qi", DAY - 2500, EPOCH_DAY - 1)
    moments = pa.array([*NANOS, -2500, -DAY - 999, 999, None], pa.timestamp("ns"))
    lists = pa.array([[moment] for moment in moments.cast(pa.int64()).to_pylist()], pa.list_(pa.timestamp("ns")))
    folder = tmp_path / "hive"
    folder.mkdir()
    for dictionary in (False, True):
        path = folder / f"{dictionary}.parquet"
        options = {"use_deprecated_int96_timestamps": True, "use_dictionary": dictionary, "compression": "none"}
        pq.write_table(numbered({"at": moments, "ats": lists}), path, **options)
        assert as_pyarrow in path.read_bytes()
        path.write_bytes(path.read_bytes().replace(as_pyarrow, as_hive))
    table = Imported(spark, maintd, format, "id INT, at TIMESTAMP, ats ARRAY<TIMESTAMP>")
    table.migrate(folder)
    before, flat = table.rows(), table.rows("id, at")
    counted_back = {"iceberg": "59.999999Z", "paimon": "59.999998Z"}[format]
    assert [at[-10:] for _, at in flat[:6:2]] == ["20.123456Z", counted_back, "59.999997Z"]

    assert table.compact()["files_removed"] == 2

    assert (table.rows(), table.rows("id, at")) == (before, flat)
    table.assert_true_metrics(["at"])


def paimon_table(spark, maintd, columns: dict) -> Imported:
    """Spark's SQL has no precision for timestamps, and no TIME."""
    table = Imported(spark, maintd, "paimon", "id INT")
    for name, kind in columns.items():
        table.java.addColumn(table.load(), name, kind)
    return table


@pytest.mark.parametrize("dictionary", [False, pytest.param(True, marks=pytest.mark.full)])
def test_timestamps_as_paimon_0_5_wrote_them(spark, maintd, dictionary):
    """They are plain INT64, in the unit of the column's type at that time."""
    types = {"t0": "TIMESTAMP(0)", "t3": "TIMESTAMP(3)", "t6": "TIMESTAMP(6)", "t9": "TIMESTAMP(9)"}
    types |= {"zoned": "TIMESTAMP(6) WITH LOCAL TIME ZONE", "widened": "TIMESTAMP(3)", "clock": "TIME(3)"}
    table = paimon_table(spark, maintd, types)
    columns = {name: pa.array(MICROS if "(6)" in kind else MILLIS) for name, kind in types.items()}
    for _ in range(2):
        table.write(numbered(columns | {"clock": pa.array([5, 86_399_999], pa.int32())}), use_dictionary=dictionary)
    table.java.changeType(table.load(), "widened", "TIMESTAMP(6)")
    before = table.rows()
    coarse, fine = MILLIS_SHOWN[0].removesuffix("Z"), SHOWN[0].removesuffix("Z")
    assert before[0] == (0, coarse, coarse, fine, coarse, SHOWN[0], coarse, 5)

    assert table.compact()["files_removed"] == 2

    assert table.rows() == before
    table.assert_true_metrics(["t3", "t6", "zoned", "widened", "clock"])


@pytest.mark.full
def test_paimon_cuts_int96_to_the_type_of_the_files_schema(spark, maintd):
    table = paimon_table(spark, maintd, {"t0": "TIMESTAMP(0)", "widened": "TIMESTAMP(3)", "t9": "TIMESTAMP(9)"})
    moments = pa.array(NANOS, pa.timestamp("ns"))
    for dictionary in (False, True):
        stored = numbered({"t0": moments, "widened": moments, "t9": moments})
        table.write(stored, use_deprecated_int96_timestamps=True, use_dictionary=dictionary)
    table.java.changeType(table.load(), "widened", "TIMESTAMP(6)")
    before = table.rows()
    assert before[-1][1:3] == ("1969-12-31T23:59:59.999000",) * 2

    assert table.compact()["files_removed"] == 2

    assert table.rows() == before
    (output,) = table.files()
    assert sorted(pq.read_table(output)["t9"].cast(pa.int64()).to_pylist()) == sorted(NANOS * 2)


@pytest.mark.full
@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize(
    ("declared", "usual", "odd"),
    [
        ("TIMESTAMP", pa.timestamp("us", "UTC"), pa.timestamp("ms", "UTC")),
        ("TIMESTAMP", pa.timestamp("us", "UTC"), pa.timestamp("ns", "UTC")),
        ("DECIMAL(9, 3)", pa.decimal128(9, 3), pa.decimal128(9, 2)),
    ],
    ids=["millis", "nanos", "scale"],
)
def test_a_file_that_java_misreads_is_left_alone(spark, maintd, format, declared, usual, odd):
    value = datetime(2023, 11, 14, tzinfo=UTC) if declared == "TIMESTAMP" else Decimal("1.25")
    table = Imported(spark, maintd, format, f"id INT, c {declared}")
    *_, misread = [
        table.write(numbered({"c": pa.array([value], kind)}), store_decimal_as_integer=True)
        for kind in (usual, usual, odd)
    ]
    before = table.rows()
    assert len(set(before)) == 2, "Java now shows the value that the file means, so maintd can too"

    result = table.compact()

    assert result["files_removed"] == 2
    assert "ambiguous_columns" in str(result["skipped"])
    assert misread in table.files()
    assert table.rows() == before


@pytest.mark.full
def test_a_long_that_paimon_cannot_read_as_an_int_is_not_rewritten(spark, maintd):
    table = Imported(spark, maintd, "paimon", "id INT, c INT")
    table.write(numbered({"c": pa.array([1])}))
    too_large = table.write(numbered({"c": pa.array([2**40])}))
    with pytest.raises(SparkError, match="overflow"):
        table.rows()

    _, result = maintd.run("compact", table.name, "--full")

    assert "cannot hold" in str(result)
    assert too_large in table.files()
