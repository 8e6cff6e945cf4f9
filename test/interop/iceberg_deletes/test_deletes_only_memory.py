"""Millions of deleted keys within a small budget."""

import re

import pytest

from iceberg_deletes.helpers import PROGRAM_MEMORY, delete_by_key, deletes, merge_on_read, run_for_peak_memory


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


@pytest.mark.full
@pytest.mark.parametrize("version", [2, 3])
def test_the_need_that_a_refusal_states_suffices(create, changes, spark, maintd, version):
    t = create("id BIGINT", merge_on_read(version, "partition"))
    spark.sql(f"INSERT INTO {t.name} SELECT id FROM range(0, 1000000, 1, 4)")
    t.sql("DELETE FROM {t} WHERE id % 7 = 0")
    delete_by_key(t, changes, "SELECT id FROM range(0, 1000000, 3, 1)")
    code, refused = maintd.run("compact", t.name, "--deletes-only", "--memory-limit", "1MiB")
    assert code != 0
    need = re.search(r"needs (\d+) MiB", refused["error"]["message"])[1]

    result = maintd("compact", t.name, "--deletes-only", "--memory-limit", f"{need}MiB")

    assert result["delete_files_added"] == 4
    assert spark.value(f"SELECT count(*) FROM {t.name}") == sum(1 for id in range(1000000) if id % 7 and id % 3)
