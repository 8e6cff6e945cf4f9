"""Random variants in files of different layouts keep the very bytes of every scalar that Java's reader showed."""

from pathlib import Path

import pytest

from variants.helpers import ASKS_FOR_SHREDDING, Table

ROWS = 60
SEEDS = [0, *(pytest.param(seed, marks=pytest.mark.full) for seed in range(1, 6))]
INFERRED, DECLARED = "variant.inferShreddingSchema", "variant.shreddingSchema"


@pytest.fixture
def variants(spark):
    return spark.load(Path(__file__).with_name("RandomVariants.java"))


def lines(text: str) -> list[str]:
    return sorted(text.split("\n"))


def shredded_columns(table: Table) -> set[str]:
    [file] = table.files()
    return {name.split(".")[0].removesuffix("[]") for name, values in table.typed_values(file).items() if values}


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("shreds", [True, False])
def test_iceberg(spark, maintd, variants, shreds, seed):
    columns = "id INT, v VARIANT, s STRUCT<v: VARIANT>, l ARRAY<VARIANT>, m MAP<STRING, VARIANT>"
    table = Table(spark, maintd, "iceberg", columns, ASKS_FOR_SHREDDING["iceberg"] if shreds else {})
    for n, style in enumerate([0, 1, 0, 2, 3, 0]):
        variants.writeIceberg(table.java, n * ROWS, ROWS, 4 * seed + style, n != 2)
    before = lines(variants.readIceberg(table.java))
    assert len(before) == 6 * ROWS

    table.compact()
    assert lines(variants.readIceberg(table.java)) == before
    assert shredded_columns(table) == ({"v", "s", "l", "m"} if shreds else set())

    variants.writeIceberg(table.java, 6 * ROWS, ROWS, 4 * seed + 1, True)
    before = lines(variants.readIceberg(table.java))
    table.compact("--sort", "id desc")
    assert lines(variants.readIceberg(table.java)) == before


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("keyed", [False, pytest.param(True, marks=pytest.mark.full)])
@pytest.mark.parametrize("shredding", [DECLARED, INFERRED, None])
def test_paimon(spark, maintd, variants, shredding, keyed, seed):
    options = {"primary-key": "id", "bucket": 1} if keyed else {}
    table = Table(spark, maintd, "paimon", "id INT, v VARIANT, s STRUCT<v: VARIANT>, l ARRAY<VARIANT>", options)
    for n, style in enumerate(4 * seed + style for style in [0, 1, 0, 2, 3, 0]):
        own = [{DECLARED: variants.paimonShredding(style)}, {INFERRED: "true"}, {}][n % 3 if n < 4 else 0]
        variants.writePaimon(table.java, n * (ROWS - 10), ROWS, style, own)
    if shredding:
        value = variants.paimonShredding(4 * seed) if shredding == DECLARED else "true"
        spark.sql(f"ALTER TABLE {table.name} SET TBLPROPERTIES ('{shredding}' = '{value}')")
    before = lines(variants.readPaimon(table.java))
    assert len(before) == (6 * ROWS - 50 if keyed else 6 * ROWS)

    table.compact()
    assert lines(variants.readPaimon(table.java)) == before
    assert ("v" in shredded_columns(table)) == bool(shredding)

    variants.writePaimon(table.java, 100, ROWS, 4 * seed, {})
    before = lines(variants.readPaimon(table.java))
    table.compact()
    assert lines(variants.readPaimon(table.java)) == before
