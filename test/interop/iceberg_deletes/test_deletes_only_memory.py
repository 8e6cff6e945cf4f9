"""Millions of deleted keys within a small budget."""

import pytest

from iceberg_deletes.helpers import PROGRAM_MEMORY, delete_by_key, deletes, run_for_peak_memory


@pytest.mark.full
@pytest.mark.parametrize("version", [2, 3])
def test_four_million_equality_keys_become_positions_in_a_small_budget(create, changes, spark, maintd, version):
    t = create("id STRING, n BIGINT", {"format-version": version})
    key = "regexp_replace(md5(string(id)), '(.{8})(.{4})(.{4})(.{4})', '$1-$2-$3-$4-')"
    spark.sql(f"INSERT INTO {t.name} SELECT {key}, id FROM range(0, 5000000, 1, 5)")
    delete_by_key(t, changes, f"SELECT {key} FROM range(0, 5000000, 1, 50) WHERE id % 5 > 0")

    peak, result = run_for_peak_memory(maintd, "compact", t.name, "--deletes-only", "--memory-limit", "96MiB")

    assert 0 < peak < (96 << 20) + PROGRAM_MEMORY
    assert (result["files_removed"], deletes(t)) == (0, [(1, 800_000)] * 5)
    assert spark.rows(f"SELECT count(*), count(DISTINCT n), max(n % 5) FROM {t.name}") == [(1_000_000, 1_000_000, 0)]
