"""When deletes are compacted, a file that cannot be read costs only itself, and brings no row back."""

from pathlib import Path

import pytest

from bad_files.tables import Table, skipped
from iceberg_deletes.conftest import api  # noqa: F401

CASES = [
    case if case == (3, "data", "damaged") else pytest.param(*case, marks=pytest.mark.full)
    for version in (2, 3)
    for kind in ("data", "positions", "equalities")
    for how in ("damaged", "missing")
    for case in [(version, kind, how)]
]


def equality_deletes(table: Table) -> list[Path]:
    query = f"SELECT file_path FROM {table.name}.delete_files WHERE content = 2 ORDER BY partition.p"
    return [Path(path.removeprefix("file:")) for (path,) in table.spark.sql(query)]


@pytest.mark.parametrize(("version", "kind", "how"), CASES)
def test_the_deletes_that_a_bad_file_needs_stay(spark, maintd, api, version, kind, how):  # noqa: F811
    table = Table(spark, maintd, "iceberg", {"write.delete.mode": "merge-on-read", "format-version": version})
    [victim, _], [neighbour, _] = table.insert(range(40), partitions=2), table.insert(range(40), 2, version=1)
    [positions] = table.files_of(f"DELETE FROM {table.name} WHERE id = 10 AND s = sha2('10', 256)")
    for id in (20, 21):
        api.deleteWhereId(spark.iceberg_table(table.name), id, 0, [id % 2])
    equalities, _ = equality_deletes(table)
    before = table.rows()
    assert len(before) == 75
    bad = {"data": victim, "positions": positions, "equalities": equalities}[kind]
    if how == "missing":
        table.lose(bad)
    else:
        table.damage(bad, column="pos" if kind == "positions" else "id")

    result = maintd("compact", table.name, "--deletes-only")

    victims = [victim, neighbour] if kind == "equalities" else [victim]
    assert skipped(result, f"{how}_file") == sorted(file.name for file in victims)
    assert bad.name in maintd.stderr
    assert equality_deletes(table) == [equalities]
    assert maintd.run("compact", table.name, "--deletes-only")[1].get("snapshot_ids", []) == []
    table.mend()
    assert table.rows() == before

    maintd("compact", table.name, "--deletes-only")
    assert (table.rows(), equality_deletes(table)) == (before, [])
