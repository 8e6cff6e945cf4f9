"""With precommit-compact, Flink joins a checkpoint's changelogs into one file, and lists its byte ranges."""

import os
import re
import shutil

import pytest

from default_rule.events import sql_pairs
from paimon_freshness.test_flink_changelog import changes_of, snapshots_of, start_flink

pytestmark = pytest.mark.full

EVENTS = 400


def write(java, table) -> None:
    options = {"primary-key": "id", "bucket": "4", "changelog-producer": "input", "precommit-compact": "true"}
    table.spark.sql(f"CREATE TABLE {table} (id INT, n INT) USING paimon TBLPROPERTIES ({sql_pairs(options)})")
    source = {"connector": "datagen", "rows-per-second": 100}
    source |= {"fields.n.kind": "sequence", "fields.n.start": 0, "fields.n.end": EVENTS - 1}
    start_flink(
        java,
        table,
        f"CREATE TEMPORARY TABLE events (n INT NOT NULL) WITH ({sql_pairs(source)})",
        "INSERT INTO lake.db.t SELECT n, n FROM events",
    ).wait()


def joined_files(table) -> list:
    return sorted(table.folder.glob("bucket-*/compacted-changelog-*"))


def test_ranges_are_no_damage_and_keep_their_file(table, java, maintd):
    write(java, table)
    joined = joined_files(table)
    assert len(joined) > 1
    assert maintd("check", table, "--deep")["skipped"] == []
    maintd("orphans", table, "--older-than", "0", "--force")
    assert joined_files(table) == joined

    with_changelog = [s for s in snapshots_of(table) if s.get("changelogManifestList")]
    retained = with_changelog[len(with_changelog) // 2 :]
    first, last = retained[0]["id"], snapshots_of(table)[-1]["id"]
    maintd("expire", table, "--retain-last", last - first + 1, "--older-than", "0", "--writer-grace", "0")
    assert 0 < len(joined_files(table)) < len(joined)
    maintd("check", table, "--deep")

    records = sum(s["changelogRecordCount"] for s in retained)
    reader = start_flink(java, table, f"SELECT id, n FROM lake.db.t /*+ OPTIONS('scan.snapshot-id' = '{first}') */")
    reader.wait_until(lambda: len(changes_of(reader)) == records, "reading every retained changelog")
    reader.kill()

    victim = max(joined_files(table), key=lambda file: file.stat().st_size)
    whole = shutil.copy(victim, table.folder.parent / "whole")
    first_length = int(re.search(r"-(\d+)\.cc-", victim.name)[1])
    with victim.open("r+b") as file:
        file.seek(first_length + 4)
        file.write(b"\xff" * 40)
    assert {d["code"] for d in maintd("check", table, "--deep", expect=7)["damage"]} == {"unreadable_file"}
    os.truncate(shutil.copy(whole, victim), first_length)
    assert [d["code"] for d in maintd("check", table, expect=7)["damage"]] == ["wrong_size"]
    victim.unlink()
    [damage] = maintd("check", table, expect=7)["damage"]
    assert (damage["code"], damage["path"].endswith(victim.name)) == ("missing_file", True)
