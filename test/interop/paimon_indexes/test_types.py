"""Each kind of index, on every type that Java has it for."""

import pytest

from paimon_indexes.helpers import KINDS

full = pytest.mark.full

# Statistics say all that an index could of these columns.
ONE_VALUE = {"same", "no_number", "no_text"}


def index_everything(table, kind: str, settings: dict) -> list[str]:
    """Creates the table, and returns the indexed columns that a filter can name."""
    names = [name for name in table.judge.indexable(kind) if name != "ts9" or kind == "bloom-filter"]
    # Parquet's dictionaries would do a bloom filter's work.
    options = {f"file-index.{kind}.columns": ",".join(names), "parquet.enable.dictionary": "false"}
    for name in names:
        # A map's settings hold for all its keys.
        options |= {f"file-index.{kind}.{name.split('[')[0]}.{key}": value for key, value in settings.items()}
    table.create_every_type(options)
    return [name for name in names if "[" not in name]


@pytest.mark.parametrize("kind", KINDS)
def test_indexes_are_javas_own_and_filters_keep_their_rows(table, kind):
    columns = index_everything(table, kind, {"items": "2000", "fpp": "0.001"} if kind == "bloom-filter" else {})
    table.draw(range(500), range(500, 1000))

    result = table.compact()

    assert (result["files_added"], result["warnings"]) == (1, [])
    assert table.differences() == {}
    # A bloom filter helps only with absent values, and id and tiny have hardly any.
    assert table.unused_in_filters(columns) <= ONE_VALUE | ({"id", "tiny"} if kind == "bloom-filter" else set())
    if kind == "range-bitmap":
        assert list(table.judge.topN(table.java, sorted(set(columns) - {"no_number", "no_text"}), 5)) == []


def test_indexes_that_would_lose_nanoseconds_are_left_out(table):
    table.create_every_type({"file-index.bitmap.columns": "ts6,ts9", "file-index.bsi.columns": "ts6,ts9"})
    table.draw(range(100), range(100, 200))

    warnings = str(table.compact()["warnings"])

    assert "no bitmap file index on ts9" in warnings and "no bsi file index on ts9" in warnings
    assert table.differences() == {"bitmap ts9": "missing", "bsi ts9": "missing"}
    assert table.unused_in_filters(["ts6", "ts9"]) == {"ts9"}


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        pytest.param("bloom-filter", {}, marks=full),
        ("bitmap", {"version": "1"}),
        ("bitmap", {"index-block-size": "64 b"}),
        pytest.param("range-bitmap", {"chunk-size": "0b"}, marks=full),
        ("range-bitmap", {"chunk-size": "50 b"}),
    ],
    ids=str,
)
def test_settings_are_followed(table, kind, settings):
    index_everything(table, kind, settings)
    table.draw(range(200), range(200, 400))
    table.compact()
    assert table.differences() == {}


@pytest.mark.parametrize("rows", [2, pytest.param(9, marks=full)])
@pytest.mark.parametrize("kind", KINDS[1:])
def test_tiny_files(table, kind, rows):
    index_everything(table, kind, {})
    table.draw(range(rows // 2), range(rows // 2, rows))
    table.compact()
    assert table.differences() == {}


@full
@pytest.mark.parametrize("kind", KINDS[1:])
def test_a_file_with_more_rows_than_a_roaring_container(table, kind):
    index_everything(table, kind, {})
    table.draw(range(40_000), range(40_000, 85_000))
    table.compact()
    # For a container of about 2,050 runs, the Roaring libraries of Go and Java choose different forms.
    assert set(table.differences().values()) <= {"equivalent"}
