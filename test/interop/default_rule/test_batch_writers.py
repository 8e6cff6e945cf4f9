"""Batch jobs do not fail because of maintd."""

import pytest

from daemon.helpers import Daemon
from default_rule.events import MERGE_ON_READ
from default_rule.watch import look


def restart_with_short_quiet(daemon: Daemon) -> Daemon:
    daemon.process.kill()
    daemon.maintd.config["rules"][0]["options"] = {"threshold": {"quiet-for": "1s"}}
    return Daemon(daemon.maintd)


@pytest.mark.parametrize("mode", ["copy-on-write", pytest.param("merge-on-read", marks=pytest.mark.full)])
def test_serve_compacts_an_etl_table_only_once_it_is_quiet(table, maintd, mode):
    table.create(MERGE_ON_READ[table.format] if mode == "merge-on-read" else {})
    daemon = Daemon(maintd)

    for _ in range(2):
        table.insert(files=6)
        assert look(daemon, table.name)["state"] == "held"
        table.merge()
    assert look(daemon, table.name)["state"] == "held"
    assert daemon.jobs() == []

    daemon = restart_with_short_quiet(daemon)
    daemon.until(table.compactions, "compacting the quiet table")
    assert table.history()[-1].live_files < 5
    table.merge()
    table.check_rows()


def test_run_does_not_wait_for_quiet(table, maintd):
    table.create()
    table.insert(files=6)

    maintd("run")

    assert table.live_files() == 1
    table.check_rows()


def test_serve_compacts_after_a_branch_is_published(table, maintd):
    table.create()
    table.insert(files=6)
    table.write_to_branch(files=2)
    # Without a wait for quiet, only the branch can hold the table.
    maintd.config["rules"][0]["options"] = {"threshold": {"quiet-for": "1ms"}}
    daemon = Daemon(maintd)

    entry = look(daemon, table.name)
    assert (entry["state"], table.compactions()) == ("held", [])
    assert "audit" in entry["why"]
    table.publish()

    daemon.until(table.compactions, "compacting after the publish")
    assert table.live_files() == 1
    table.check_rows()


def test_run_compacts_after_a_branch_is_published(table, maintd):
    table.create()
    table.insert(files=6)
    table.write_to_branch(files=2)

    result = maintd("run")
    [due] = result["due"]
    assert "audit" in due["held"]
    assert (result["jobs"], table.compactions()) == ([], [])
    table.publish()

    maintd("run")
    assert table.live_files() == 1
    table.check_rows()


def test_a_branch_with_no_commit_yet_holds_the_table_but_only_so_long(table, maintd):
    table.create()
    table.insert(files=6)
    table.create_branch()

    assert "audit" in maintd("run")["due"][0]["held"]
    assert "audit" in maintd("inspect", table.name)["due"][0]["held"]
    assert table.compactions() == []

    maintd.config["rules"][0]["options"] = {"threshold": {"branch-wait": "1ms"}}
    maintd("run")
    assert table.live_files() == 1
